"""Serve a Pydantic AI agent over A2A, and let it call any A2A agent."""

from any2a.adapter import needs_extra

with needs_extra("pydantic-ai"):
    from any2a_pydantic_ai.adapter import PydanticAIAdapter
    from any2a_pydantic_ai.remote import remote_tool

__all__ = ["PydanticAIAdapter", "remote_tool"]
