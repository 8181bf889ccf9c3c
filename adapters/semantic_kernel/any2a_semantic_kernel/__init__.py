"""Serve a Semantic Kernel agent over A2A, and let it call any A2A agent."""

from any2a.adapter import needs_extra, requires_approval

with needs_extra("semantic-kernel"):
    from any2a_semantic_kernel.adapter import SemanticKernelAdapter
    from any2a_semantic_kernel.remote import remote_tool

__all__ = ["SemanticKernelAdapter", "remote_tool", "requires_approval"]
