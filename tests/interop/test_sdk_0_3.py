"""a2a-sdk 0.3, in an environment of its own, as the client and as the server."""

import json
import socket
import subprocess

import httpx
import pytest

from any2a import RemoteAgent, RemoteAgentError, State, serve
from any2a.adapter import Delta
from tests import environments
from tests.interop.rigs import HERE, run
from tests.protocol.rigs import desk, site_of
from tests.support import answer, said

# The first run installs the environment.
pytestmark = pytest.mark.timeout(600)

COUNTED = "".join(f"{number} " for number in range(500))


@pytest.fixture(scope="session")
def python():
    return environments.python_of("peers_0_3")


@pytest.fixture(scope="module")
def conversations(python):
    with site_of() as site:
        return json.loads(run(python, HERE / "v0_3" / "client.py", site.url))


@pytest.mark.parametrize("mode", ["blocking", "streamed"])
@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON", "GRPC"])
def test_its_client_gets_answers_and_approves(conversations, binding, mode):
    tasks = conversations[f"{binding} {mode}"]

    assert {name: task["status"]["state"] for name, task in tasks.items()} == {
        "counted": "completed",
        "waiting": "input-required",
        "approved": "completed",
        "followed": "completed",
        "failed": "failed",
        "got": "completed",
        "canceled": "canceled",
    }
    assert answer(tasks["counted"]) == answer(tasks["got"]) == COUNTED
    assert tasks["followed"]["contextId"] == tasks["counted"]["contextId"]
    assert "place_order" in said(tasks["waiting"])
    assert answer(tasks["approved"]) == "Ordered."
    if mode == "streamed":
        first, *_, whole, end = tasks["counted"]["updates"]
        assert first["artifact"]["parts"][0]["text"] == "0 "
        assert whole["lastChunk"]
        assert end["final"]


@pytest.fixture(scope="module")
def old_server(python):
    # Requests wait in the socket's queue until the server has started.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [python, HERE / "v0_3" / "server.py", str(listener.fileno())]
        process = subprocess.Popen(command, pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        assert httpx.get(url, timeout=120).status_code == 404
        yield url
    finally:
        process.kill()
        process.wait()


@pytest.fixture(
    params=["jsonrpc/streamed", "jsonrpc/blocking", "rest/streamed", "rest/blocking", "1.0"]
)
def url(request):
    if request.param == "1.0":
        with serve(desk) as server:
            yield server.url
    else:
        yield f"{request.getfixturevalue('old_server')}/{request.param}"


async def test_the_same_code_calls_a_0_3_and_a_1_0_server(url):
    async with RemoteAgent(url) as remote:
        hello = await remote.ask("Hello")
        assert hello.text == "You said: Hello"

        *events, again = [event async for event in remote.stream("Again", after=hello)]
        assert (again.text, again.context_id) == ("You said: Again", hello.context_id)
        if "blocking" not in url:
            assert "".join(e.text for e in events if isinstance(e, Delta)) == again.text

        report = await remote.ask("report")
        assert (report.text, repr(report.data)) == ("Three.", "{'left': 3}")

        waiting = await remote.ask("order")
        assert waiting.state == State.INPUT_REQUIRED
        assert "place_order" in waiting.text
        assert (await remote.ask("yes", after=waiting)).text == "Ordered."

        unwanted = await remote.ask("order")
        await remote.cancel(unwanted)
        with pytest.raises(RemoteAgentError, match="canceled"):
            await remote.ask("yes", after=unwanted)

        with pytest.raises(RemoteAgentError, match="We sell furniture only"):
            await remote.ask("reject")
