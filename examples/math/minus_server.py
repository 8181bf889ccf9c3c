"""An MCP server on standard input and output."""

from mcp.server.fastmcp import FastMCP

server = FastMCP("minus", log_level="WARNING")


@server.tool()
def minus(a: int, b: int) -> int:
    """Subtract b from a."""
    return a - b


if __name__ == "__main__":
    server.run()
