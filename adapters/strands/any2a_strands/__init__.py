"""Serve a Strands agent over A2A, and let it call any A2A agent."""

from any2a.adapter import needs_extra

with needs_extra("strands"):
    from any2a_strands.adapter import StrandsAdapter
    from any2a_strands.remote import remote_tool

__all__ = ["StrandsAdapter", "remote_tool"]
