import json
from threading import Timer

import pytest

from tests.cli import agents


@pytest.fixture
def job(any2a, url):
    agents.go_on.clear()
    agents.stopped.clear()
    started = any2a("call", url, "slow", "--no-wait")
    assert started.exit_code == 0
    yield started.stdout.strip()
    agents.go_on.set()


def test_a_job_is_left_running_then_followed_and_read_again(any2a, url, job):
    working = any2a("task", url, job)
    Timer(0.2, agents.go_on.set).start()
    followed, again = any2a("task", url, job, "--follow"), any2a("task", url, job)

    assert (working.exit_code, working.stdout) == (5, "")
    assert f"any2a task {url} {job} --follow" in working.stderr
    assert (followed.exit_code, followed.stdout) == (0, "Three left.\n")
    assert (again.exit_code, again.stdout) == (0, "Three left.\n")
    assert any2a("task", url, job, "--cancel").stderr == "The task is completed.\n"


def test_giving_up_on_following_leaves_the_task_and_cancelling_stops_it(any2a, url, job):
    assert any2a("task", url, job, "--follow", "--timeout", "0.3").exit_code == 4
    assert json.loads(any2a("task", url, job, "--json").stdout)["state"] == "working"

    canceled = any2a("task", url, job, "--cancel", "--json")

    assert (canceled.exit_code, json.loads(canceled.stdout)["state"]) == (0, "canceled")
    assert agents.stopped.wait(30)
    assert any2a("task", url, job).exit_code == 1


def test_a_job_that_pauses_says_how_to_go_on(any2a, url):
    job = any2a("call", url, "order", "--no-wait").stdout.strip()

    paused = any2a("task", url, job, "--follow")

    assert (paused.exit_code, paused.stdout.count("place_order")) == (3, 1)
    assert f"--task {job}" in paused.stderr
    assert any2a("task", url, job).stdout == paused.stdout


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["unknown"], 4, "does not know this task"),
        ([" "], 2, "ID is empty"),
        (["1", "--follow", "--cancel"], 2, "not both"),
    ],
)
def test_a_wrong_request_is_named(any2a, url, arguments, code, said):
    result = any2a("task", url, *arguments)

    assert (result.exit_code, said in result.stderr) == (code, True)
