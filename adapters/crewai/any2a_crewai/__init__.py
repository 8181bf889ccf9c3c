"""Serve a CrewAI agent, crew or flow over A2A, and let it call any A2A agent."""

from any2a.adapter import needs_extra, requires_approval

with needs_extra("crewai"):
    from any2a_crewai.adapter import CrewAIAdapter
    from any2a_crewai.remote import remote_tool

__all__ = ["CrewAIAdapter", "remote_tool", "requires_approval"]
