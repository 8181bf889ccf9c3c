"""Running apps: uvicorn in the foreground or in a thread, mounted agents, and worker processes."""

from any2a.server.hosting.mounts import SideBySide, agents_in
from any2a.server.hosting.server import DrainingServer, Server, listen
from any2a.server.hosting.workers import run_workers

__all__ = ["DrainingServer", "Server", "SideBySide", "agents_in", "listen", "run_workers"]
