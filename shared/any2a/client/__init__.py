"""Calling other agents."""

from any2a.client.agent import RemoteAgent
from any2a.client.directory import Directory
from any2a.client.errors import RemoteAgentError
from any2a.client.reply import Reply, State
from any2a.client.reply import dialect_of as dialect_of
from any2a.client.tool.delegate import DelegateStep, RemoteDelegate
from any2a.client.tool.release import release_links as release_links
from any2a.client.tool.remote_tool import RemoteTool

__all__ = [
    "DelegateStep",
    "Directory",
    "RemoteAgent",
    "RemoteAgentError",
    "RemoteDelegate",
    "RemoteTool",
    "Reply",
    "State",
]
