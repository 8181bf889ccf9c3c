"""The stdio MCP server of `AdapterContract`.

It holds a connection to the port in its argument, so that the test can tell when it has ended.
"""

import socket
import sys

try:
    from mcp.server import MCPServer  # type: ignore[attr-defined, unused-ignore]
except ImportError:  # Its name in mcp 1.
    from mcp.server import FastMCP as MCPServer  # type: ignore[attr-defined, unused-ignore]

server = MCPServer("arithmetic", log_level="WARNING")


def minus(a: int, b: int) -> int:
    """Subtract b from a."""
    return a - b


if __name__ == "__main__":
    server.add_tool(minus)
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))):
        server.run()
