"""The contract's MCP server works on mcp 2. The contract itself runs it on mcp 1."""

import socket
from importlib.metadata import version

from mcp import Client, StdioServerParameters

from any2a.testing.contract.mcp import server_command

ENVIRONMENT = "mcp2"


async def test_the_server_lists_and_runs_its_tool():
    assert version("mcp").startswith("2.")

    with socket.create_server(("127.0.0.1", 0)) as lifelines:
        command, *args = server_command(lifelines)
        async with Client(StdioServerParameters(command=command, args=args)) as client:
            [tool] = (await client.list_tools()).tools
            result = await client.call_tool("minus", {"a": 9000, "b": 1234})

    assert (tool.name, tool.description) == ("minus", "Subtract b from a.")
    assert result.content[0].text == "7766"
