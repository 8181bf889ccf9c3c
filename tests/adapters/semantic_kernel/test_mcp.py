import asyncio
import os
import sys

import pytest
from semantic_kernel.connectors.mcp import MCPStdioPlugin

from any2a import (
    RemoteAgent,
    serve,
)
from any2a.testing import Call
from any2a_semantic_kernel import SemanticKernelAdapter
from tests.adapters.semantic_kernel.helpers import report, tools_of

MCP_SERVER = '''
import os
from mcp.server.fastmcp import FastMCP

server = FastMCP("process", log_level="ERROR")

@server.tool()
def process_id() -> str:
    """Tell the id of this process."""
    return f"<{os.getpid()}>"

server.run()
'''


class TestMcp:
    @pytest.fixture
    def plugin(self):
        return MCPStdioPlugin("process", sys.executable, args=["-c", MCP_SERVER])

    @staticmethod
    def process_id(request):
        return request.results[0].partition("<")[2].partition(">")[0]

    async def test_a_sub_agents_plugin_is_connected_and_closed(self, model, make, plugin):
        model.play([Call("buyer", messages="Id?"), Call("process_id"), self.process_id, report])
        agent = make(plugins=[make(name="buyer", plugins=[plugin])])

        with serve(SemanticKernelAdapter(agent, mcp_plugins=[plugin])) as server:
            reply = await RemoteAgent(server.url).ask("Id?")

        assert list(model.requests[0].tools) == ["buyer-buyer"]
        with pytest.raises(ProcessLookupError):
            os.kill(int(reply.text), 0)

    async def test_a_plugin_connected_on_the_owners_loop_works_and_stays_open(
        self, model, make, plugin
    ):
        model.play([Call("process_id"), self.process_id])
        loops = []

        async with plugin:
            call_tool = plugin.session.call_tool

            def note_loop(*args, **kwargs):
                loops.append(asyncio.get_running_loop())
                return call_tool(*args, **kwargs)

            plugin.session.call_tool = note_loop
            with serve(make(plugins=[plugin])) as server:
                reply = await RemoteAgent(server.url).ask("Id?")

            assert loops == [asyncio.get_running_loop()]
            assert str((await plugin.call_tool("process_id"))[0]) == f"<{reply.text}>"

    def test_a_failed_start_closes_what_it_had_connected(self, make, plugin):
        forgotten = MCPStdioPlugin("forgotten", "python")
        adapter = SemanticKernelAdapter(make(plugins=[plugin, forgotten]), mcp_plugins=[plugin])

        with pytest.raises(ValueError, match="'forgotten' has no functions"), serve(adapter):
            pass

        assert hasattr(plugin, "process_id") and plugin.session is None

    async def test_a_plugin_that_nobody_connects_is_an_error(self, make, plugin):
        with pytest.raises(ValueError, match=r"'process' has no functions.*mcp_plugins=\[plugin\]"):
            await tools_of(make(plugins=[plugin]))

    @pytest.mark.parametrize("command", [["no-such-command"], [sys.executable, "-c", "input()"]])
    async def test_a_server_that_does_not_start_is_an_error(self, make, command):
        plugin = MCPStdioPlugin("broken", command[0], args=command[1:])

        with pytest.raises(ConnectionError, match="'broken'"):
            await SemanticKernelAdapter(make(), mcp_plugins=[plugin]).describe()
