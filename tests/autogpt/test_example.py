"""`examples/autogpt`, against the real routes of `autogpt-forge`."""

import json
import runpy
import socket
import subprocess
from pathlib import Path

import httpx
import pytest

from any2a import File, RemoteAgent, State
from tests import environments
from tests.adapters.ending import ended

WRITE = {"name": "write_file", "arguments": {"filename": "note.txt", "contents": "Lamps"}}
DELETE = {"name": "delete_file", "arguments": {"filename": "old.txt"}}
ASK = {"name": "ask_user", "arguments": {"question": "Which shop?"}}
FINISH = {"name": "finish", "arguments": {"reason": "All done."}}

# The first test may have to install the environment.
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def forge(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forge")
    python, program = environments.python_of("autogpt"), Path(__file__).with_name("forge_server.py")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = [python, program, folder, str(listener.fileno())]
        server = subprocess.Popen(command, cwd=folder, pass_fds=[listener.fileno()])
    with server:
        try:
            httpx.get(f"{url}/ap/v1/heartbeat", timeout=300).raise_for_status()
            yield url, folder / "log"
        finally:
            server.kill()


@pytest.fixture
def agent(forge, served, monkeypatch):
    monkeypatch.setenv("AGENT_PROTOCOL_URL", forge[0])
    example = runpy.run_path(environments.ROOT / "examples/autogpt/agent.py")
    return RemoteAgent(served(example["agent"]).url)


@pytest.fixture
def logged(forge):
    forge[1].write_text("")

    def logged(wanted):
        lines = map(json.loads, forge[1].read_text().splitlines())
        return [text for kind, text in lines if kind == wanted]

    return logged


def test_each_command_runs_once_on_yes_and_never_on_no(agent, logged):
    first = agent.ask_sync(json.dumps([WRITE, DELETE, FINISH]))
    assert not logged("ran")
    second = agent.ask_sync("yes", after=first)
    done = agent.ask_sync("no", after=second)

    asked = [reply.requests[0] for reply in (first, second)]
    assert [{"name": each.tool, "arguments": each.arguments} for each in asked] == [WRITE, DELETE]
    assert (done.state, done.text, logged("ran")) == (State.COMPLETED, "All done.", ["write_file"])
    assert list(done.files) == [File("note.txt", b"Lamps")]
    assert "Secret" not in first.text + second.text


def test_other_text_refuses_the_command_and_reaches_the_agent(agent, logged):
    agent.ask_sync("Keep it.", after=agent.ask_sync(json.dumps([DELETE, FINISH])))

    assert not logged("ran") and logged("input")[1].endswith("Keep it.")


def test_a_y_after_a_cancel_runs_nothing(agent, logged):
    waiting = agent.ask_sync(json.dumps([DELETE, FINISH]))
    agent.cancel_sync(waiting)

    agent.ask_sync("y", after=agent.get_sync(waiting))

    assert not logged("ran") and logged("input")[1].endswith(" y")


def test_a_question_gets_its_answer(agent, logged):
    waiting = agent.ask_sync(json.dumps([ASK, FINISH]))

    assert waiting.requests[0].text == "Which shop?"
    assert agent.ask_sync("Lyon", after=waiting).text == "All done."
    assert logged("input")[1] == "The user answers: Lyon"


def test_callers_have_tasks_of_their_own(agent, logged):
    ada, ben = (agent.ask_sync(json.dumps([command, FINISH])) for command in (WRITE, DELETE))

    agent.ask_sync("yes", after=ada)
    agent.ask_sync("no", after=ben)

    assert logged("ran") == ["write_file"]


def test_a_models_error_fails_the_task_and_the_next_starts_afresh(agent):
    failed = ended(agent, "yes", agent.ask_sync(json.dumps([DELETE, None])))

    assert failed.state == State.FAILED and "secret" not in failed.text
    assert agent.ask_sync(json.dumps([FINISH]), after=failed).text == "All done."
