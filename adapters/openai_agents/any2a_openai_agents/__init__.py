"""Serve an agent of the OpenAI Agents SDK over A2A, and let it call any A2A agent."""

from any2a.adapter import needs_extra

with needs_extra("openai-agents"):
    from any2a_openai_agents.adapter import OpenAIAgentsAdapter
    from any2a_openai_agents.remote import remote_tool

__all__ = ["OpenAIAgentsAdapter", "remote_tool"]
