"""The framework's MCP client needs mcp 2, which the main environment does not have."""

import socket

import pytest
from agent_framework import MCPStdioTool

from any2a.testing import AdapterContract, Call
from any2a.testing.contract.mcp import McpTests, server_command
from any2a.testing.contract.stage import repeat_results
from tests.frameworks import agent_framework

ENVIRONMENT = "mcp2"


class TestContract(McpTests):
    gaps, api, tool_errors = agent_framework.GAPS, "chat", "model"
    one_root, closing = (vars(AdapterContract)[name] for name in ("one_root", "closing"))
    stage = vars(AdapterContract)["stage"]

    def build(self, spec):
        return agent_framework.build(spec)


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_a_servers_tool_waits_for_its_approval(model, make, host, answer):
    model.play([Call("minus", a=9000, b=1234), repeat_results])
    with socket.create_server(("127.0.0.1", 0)) as lifelines:
        command, *args = server_command(lifelines)
        remote = host(make(MCPStdioTool("mcp", command, args=args, approval_mode="always_require")))

        done = remote.ask_sync(answer, after=remote.ask_sync("Subtract."))

    assert ("7766" in done.text) == (answer == "yes")
