"""Serve a BeeAI agent over A2A, and let it call any A2A agent."""

from any2a.adapter import needs_extra

with needs_extra("beeai"):
    from any2a_beeai.adapter import BeeAIAdapter
    from any2a_beeai.remote import remote_tool

__all__ = ["BeeAIAdapter", "remote_tool"]
