"""Serve a LangGraph graph over A2A, and let it call any A2A agent."""

from any2a.adapter import needs_extra

with needs_extra("langgraph"):
    from any2a_langgraph.adapter import LangGraphAdapter
    from any2a_langgraph.handover import remote_agent
    from any2a_langgraph.remote import remote_tool

__all__ = ["LangGraphAdapter", "remote_agent", "remote_tool"]
