"""Serve a Google ADK agent over A2A, and let it call any A2A agent."""

from any2a.adapter import needs_extra

with needs_extra("adk"):
    from any2a_adk.adapter import AdkAdapter
    from any2a_adk.handover import remote_agent
    from any2a_adk.remote import remote_tool

__all__ = ["AdkAdapter", "remote_agent", "remote_tool"]
