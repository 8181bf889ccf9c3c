"""How any2a's values look in A2A messages. The server and the client both speak through this."""

HOPS_KEY = "any2aHops"
"""Request metadata: how many agents have passed this request on."""

TOOL_KEY = "any2aTool"
"""Metadata of a progress message: the tool that starts."""
