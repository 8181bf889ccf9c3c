"""Tools that come from a real MCP server, in a subprocess."""

import select
import socket
import sys
from pathlib import Path

from any2a.testing.contract.gaps import needs
from any2a.testing.contract.stage import Stage, repeat_results
from any2a.testing.contract.wire import PATIENCE
from any2a.testing.script import Call


def server_command(lifelines: socket.socket) -> list[str]:
    # By its path, so that the subprocess need not import any2a.
    server = Path(__file__).parents[1] / "mcp_server.py"
    return [sys.executable, "-P", str(server), str(lifelines.getsockname()[1])]


class McpTests:
    @needs("mcp")
    def test_mcp_tools_are_shown_and_work_and_end_with_the_server(self, stage: Stage) -> None:
        with socket.create_server(("127.0.0.1", 0)) as lifelines:
            agent = stage.start(
                lambda request: repeat_results(request) or Call("minus", a=9000, b=1234),
                mcp_command=server_command(lifelines),
            )

            skills = {skill["name"]: skill["description"] for skill in agent.card()["skills"]}
            first = agent.ask("What is 9000 - 1234?")
            second = agent.ask("Again, please.", after=first)
            agent.stop()

            assert skills["minus"] == "Subtract b from a."
            assert "7766" in first.text and "7766" in second.text
            ended = 0
            while select.select([lifelines], [], [], 0)[0]:
                with lifelines.accept()[0] as lifeline:
                    closed, _, _ = select.select([lifeline], [], [], PATIENCE)
                    assert closed, "An MCP subprocess outlived the server."
                    ended += 1
            assert ended
