import json
import os
import pty
import shlex
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from any2a import serve
from any2a.adapter import Usage
from tests.cli import agents
from tests.cli.processes import read_until, running


def test_a_pipe_gets_the_answer_alone(any2a, url):
    result = any2a("call", url, "look")

    assert (result.exit_code, result.stdout) == (0, "Three left.\n")
    assert result.stderr == "[Using check_stock]\n"


@contextmanager
def on_a_terminal(*arguments):
    agents.go_on.clear()
    agents.stopped.clear()
    screen, terminal = pty.openpty()
    try:
        with running(*arguments, stdin=terminal, stdout=terminal) as process:
            yield process, screen
    finally:
        agents.go_on.set()
        os.close(terminal)
        os.close(screen)


def test_a_terminal_gets_the_answer_as_it_is_written_and_once(url):
    with on_a_terminal("call", url, "slow") as (process, screen):
        start = read_until(screen, "Three ")
        agents.go_on.set()
        assert process.wait() == 0
        assert (start + os.read(screen, 1000).decode()).count("Three") == 1


def test_ctrl_c_cancels_the_task(url):
    with on_a_terminal("call", url, "slow") as (process, screen):
        read_until(screen, "Three ")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        assert agents.stopped.wait(30)


def test_ctrl_c_in_a_chat_cancels_only_the_turn(url):
    with on_a_terminal("chat", url) as (process, screen):
        for line, shown in [(b"one\n", "Message 1"), (b"slow\n", "Three ")]:
            read_until(screen, "> ")
            os.write(screen, line)
            read_until(screen, shown)
        process.send_signal(signal.SIGINT)
        assert agents.stopped.wait(30)

        read_until(screen, "> ")
        os.write(screen, b"two\n")
        assert read_until(screen, ": two").endswith("Message 2 from None: two")


def test_json_carries_data_metadata_and_the_conversation(any2a, url):
    sent = any2a("call", url, "--data", '{"n": 3}', "--metadata", '{"tenant": "x"}', "--json")
    first = json.loads(any2a("call", url, "one", "--json").stdout)
    second = any2a("call", url, "-", "--context", first["context_id"], input="twö")

    assert json.loads(sent.stdout)["data"] == {"data": [{"n": 3}], "metadata": {"tenant": "x"}}
    assert (first["state"], first["text"]) == ("completed", "Message 1 from None: one")
    assert second.stdout == "Message 2 from None: twö\n"


def test_a_pause_exits_with_3_and_prints_the_command_that_goes_on(any2a, url):
    paused = any2a("call", url, "order")
    _, *command, _ = shlex.split(paused.stderr.splitlines()[-1])

    assert paused.exit_code == 3
    assert 'place_order({"sku": "LAMP"})' in paused.stdout
    assert any2a(*command, "yes").stdout == 'Got {"order": true}\n'


def test_a_script_can_answer_each_request(any2a, url):
    paused = json.loads(any2a("call", url, "several", "--json").stdout)
    ids = [request["id"] for request in paused["requests"]]
    answers = json.dumps({"answers": dict(zip(ids, [True, False, "top"], strict=True))})

    result = any2a("call", url, "--task", paused["task_id"], "--data", answers)

    assert result.stdout == 'Got {"pay": true, "shelf": "top", "ship": false}\n'


def test_a_failed_task_exits_with_1(any2a, url):
    result = any2a("call", url, "crash", "--json")

    assert result.exit_code == 1
    assert json.loads(result.stdout)["state"] == "failed"
    assert "failed" in result.stderr


def test_an_unreachable_agent_exits_with_4(any2a, dead_url):
    result = any2a("call", dead_url, "hello", "--json")

    assert result.exit_code == 4
    assert f"Cannot connect to {dead_url}" in result.stderr
    assert json.loads(result.stdout)["state"] is None


def test_credentials_come_from_options_or_the_clients_own_variable(any2a, guarded_url):
    call = ["call", guarded_url, "hello"]

    assert "from alice" in any2a(*call, "--token", "s3cret").stdout
    assert "from alice" in any2a(*call, env={"A2A_CLIENT_TOKEN": "s3cret"}).stdout
    assert "from bob" in any2a(*call, "-H", "X-API-Key: k3y").stdout
    assert any2a(*call, env={"A2A_TOKEN": "s3cret"}).exit_code == 4


def test_remote_text_cannot_drive_the_terminal(any2a, url):
    shown = any2a("call", url, "escape", color=True)
    exact = any2a("call", url, "escape", "--json", color=True)

    assert shown.stdout == "cd\n"
    for output in [shown.output, exact.output]:
        assert not any(mark in output for mark in ["\x1b]", "\x1b[2J", "\x07", "\x9b"])
    assert json.loads(exact.stdout)["text"] == f"c{agents.ESCAPES}d"


@pytest.mark.parametrize(
    ("encoding", "suffix"),
    [("utf-8", ""), ("utf-8-sig", ""), ("cp1252", ";type=text/csv; charset=cp1252")],
)
def test_a_text_file_reaches_the_agent(any2a, url, encoding, suffix):
    Path("prix.csv").write_text("café;12 €\r\n", encoding=encoding)

    assert "\ncafé;12 €\n" in any2a("call", url, "--file", f"prix.csv{suffix}").stdout


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("résumé 2.pdf", "résumé 2.pdf"),
        ("../../up.txt", "up.txt"),
        ("..\\up.txt", "up.txt"),
        ("{here}/absolute.txt", "absolute.txt"),
        ("C:drive.txt", "C_drive.txt"),
        ("..", "file"),
        (".bashrc", "bashrc"),
        ("nul.txt", "_nul.txt"),
        ("é" * 120 + ".txt", "é" * 100 + ".txt"),
    ],
)
def test_a_file_is_saved_inside_the_folder_whatever_its_name(any2a, url, tmp_path, name, saved):
    any2a("call", url, f"make {name.format(here=tmp_path)}", "--save-to", "a/b")

    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / "a/b" / saved]
    assert Path("a/b", saved).read_bytes() == b"made"


def test_saving_replaces_no_file_and_follows_no_link(any2a, url):
    Path("downloads").mkdir()
    Path("downloads/a.txt").write_text("mine")
    Path("downloads/a-2.txt").symlink_to("../outside.txt")

    result = any2a("call", url, "make a.txt", "--json")

    assert json.loads(result.stdout)["files"][0]["path"] == "downloads/a-3.txt"
    assert Path("downloads/a.txt").read_text() == "mine"
    assert not Path("outside.txt").exists()


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["localhost:8000", "hi"], "Start it with http://"),
        (["http://ann:hunter2@127.0.0.1", "hi"], "--token"),
        (["http://127.0.0.1:eighty?key=hunter2", "hi"], "port cannot be read"),
        (["{url}"], "nothing to send"),
        (["{url}", "--file", "missing.txt"], "cannot read 'missing.txt'"),
        (["{url}", "--data", "sku"], "not JSON"),
        (["{url}", "hi", "--metadata", "[]"], "JSON object"),
        (["{url}", "hi", "--header", "hunter2"], "'Name: value'"),
        (["{url}", "hi", "--token", "hunter2\nX: y"], "no spaces"),
        (["{url}", "hi", "--timeout", "nan"], "timeout"),
    ],
)
def test_wrong_usage_exits_with_2_and_repeats_no_secret(any2a, url, arguments, cure):
    result = any2a("call", *(argument.replace("{url}", url) for argument in arguments))

    assert result.exit_code == 2
    assert cure in result.stderr
    assert "hunter2" not in result.output


def test_a_file_from_before_a_pause_is_saved_once(any2a, url):
    paused = json.loads(any2a("call", url, "draft", "--json").stdout)
    done = json.loads(any2a("call", url, "--task", paused["task_id"], "yes", "--json").stdout)

    assert done["state"] == "completed"
    assert [file["path"] for file in done["files"]] == ["downloads/draft.txt"]
    assert os.listdir("downloads") == ["draft.txt"]


def test_an_answer_that_was_cut_off_is_marked(any2a, url):
    result = any2a("call", url, "cut")

    assert (result.exit_code, result.stdout) == (0, "Once upon\n")
    assert "cut off" in result.stderr
    assert "cut off" in any2a("chat", url, input="cut\n").stderr
    assert json.loads(any2a("call", url, "cut", "--json").stdout)["truncated"] is True


def test_progress_from_below_is_nested_under_its_author(any2a, url):
    nested = "  [books: Using ledger]\n    [ledger: Adding [up]]\n"

    assert any2a("call", url, "nested").stderr == nested
    assert nested in any2a("chat", url, input="nested\n").stderr


def test_usage_is_shown_if_the_agent_tells(any2a):
    def spender(turn):
        turn.add_usage(Usage(1200, 34, 2))
        return "Done."

    with serve(spender, usage=True) as server:
        shown, exact = any2a("call", server.url, "hi"), any2a("call", server.url, "hi", "--json")

    assert shown.stderr == "Tokens: 1,200 in, 34 out (2 model requests).\n"
    assert json.loads(exact.stdout)["usage"]["input_tokens"] == 1200


def test_a_query_is_taken_and_never_shown(any2a, url, dead_url):
    paused = any2a("call", f"{url}?key=hunter2", "order")
    failed = [any2a("call", f"{each}?key=hunter2", "hi") for each in ("ftp://a", "a")]

    assert paused.exit_code == 3 and f"{url}?QUERY" in paused.stderr
    assert not any("hunter2" in result.output for result in [paused, *failed])
