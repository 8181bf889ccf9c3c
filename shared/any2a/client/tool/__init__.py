"""A remote agent as a part of a local one."""
