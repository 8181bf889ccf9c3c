"""Serve a Microsoft Agent Framework agent over A2A, and let it call any A2A agent."""

from any2a.adapter import needs_extra

with needs_extra("agent-framework"):
    from any2a_agent_framework.adapter import AgentFrameworkAdapter
    from any2a_agent_framework.remote import remote_tool

__all__ = ["AgentFrameworkAdapter", "remote_tool"]
