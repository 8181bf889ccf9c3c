from pathlib import Path

import httpx
import pytest

from tests.cli import agents


@pytest.fixture
def chat(any2a, url):
    def run(*lines):
        result = any2a("chat", url, input="".join(f"{line}\n" for line in lines))
        assert result.exit_code == 0
        return result

    return run


def test_the_conversation_goes_on_until_a_new_one_starts(chat):
    result = chat("one", "", "two", "/new", "three", "/quit", "four")

    assert result.stdout.splitlines() == [
        "Message 1 from None: one",
        "Message 2 from None: two",
        "Message 1 from None: three",
    ]


def test_each_request_is_asked_once_and_answered_by_itself(chat):
    result = chat("several", "Yes.", "n", "top")

    assert result.stdout.count("Approve pay({})?") == result.stdout.count("Which shelf?") == 1
    assert result.stdout.endswith('Got {"pay": true, "shelf": "top", "ship": false}\n')


def test_other_text_denies_and_goes_on(chat):
    result = chat("order", "", "make it a chair")

    assert agents.heard[-1].answers == {"order": False}
    assert result.stdout.endswith("Here.\n")


def test_leaving_cancels_a_task_that_waits(chat, url):
    chat("order")

    task = httpx.get(f"{url}/tasks/{agents.heard[-1].task_id}", headers={"A2A-Version": "1.0"})
    assert task.json()["status"]["state"] == "TASK_STATE_CANCELED"


def test_a_failure_does_not_end_the_conversation(chat):
    result = chat("one", "crash", "two")

    assert "failed" in result.stderr
    assert result.stdout.endswith("Message 2 from None: two\n")


def test_a_file_goes_with_the_next_message_only(chat):
    Path("my notes.txt").write_text("buy lamps")

    result = chat("/file missing.txt", "/file my notes.txt", "one", "two")

    assert "cannot read 'missing.txt'" in result.stderr
    assert result.stdout.count("buy lamps") == 1


def test_a_file_from_before_a_pause_is_saved_once(chat):
    assert chat("draft", "yes").stderr.count("Saved") == 1
