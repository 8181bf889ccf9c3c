"""The stdio MCP server of `AdapterContract`.

It holds a connection to the port in its argument, so that the test can tell when it has ended.
"""

import socket
import sys

from mcp.server.fastmcp import FastMCP

server = FastMCP("arithmetic", log_level="WARNING")


@server.tool()
def minus(a: int, b: int) -> int:
    """Subtract b from a."""
    return a - b


if __name__ == "__main__":
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))):
        server.run()
