"""Serve a LangChain runnable over A2A, and let it call any A2A agent."""

from any2a.adapter import needs_extra, requires_approval

with needs_extra("langchain"):
    from any2a_langchain.adapter import LangChainAdapter
    from any2a_langchain.remote import remote_tool

__all__ = ["LangChainAdapter", "remote_tool", "requires_approval"]
