"""The benchmarks run and judge truly. How fast anything is, is no concern of these tests."""

import math
import sys
from xml.etree import ElementTree

import pytest

from benchmarks import stores
from benchmarks.client import WrongReply, check_stream, check_task
from benchmarks.command import main
from benchmarks.measures import MEASURES
from benchmarks.process import Server, running
from benchmarks.results import Figure, Ratio, Target
from benchmarks.rounds import alternate

ROWS = {
    "adk": ["CPU per call, ADK agent"],
    "pydantic-ai": [f"Overhead per call, Pydantic AI, {way}" for way in ("blocking", "streamed")],
    "frameworks": ["CPU per call, pydantic_ai"],
    "durable": ["CPU of a turn with three tools, pydantic_ai"],
    "long": ["CPU of turn 4, pydantic_ai"],
    "images": ["Peak memory after more images, pydantic_ai"],
    "writes": [
        "Written by a short turn after an image, pydantic_ai",
        "Written by a 0.5 s stream with a large message",
    ],
    "function": ["CPU per call, function, memory", "The floor under that call"],
    "sqlite": ["CPU per call, function, SQLite"],
    "postgres": ["CPU per call, function, PostgreSQL"],
    "tokens": [f"CPU for 10 times the tokens, {kind}" for kind in ("memory", "SQLite")],
    "sdk-tokens": ["a2a-sdk's CPU for 10 times the tokens, memory"],
    "first-token": ["Delay added to the first token"],
    "streams": ["5 streams at once"],
    "memory": ["Resident memory after 30 more calls"],
    "stored": [f"CPU per call with more tasks stored, {kind}" for kind in ("memory", "SQLite")],
    "file": ["CPU for 10 times the file", "Added peak memory for 10 times the file"],
    "startup": ["Time for any2a --help", "Time to import any2a"],
}


def rows(text):
    lines = [line.strip("|").split("|") for line in text.splitlines() if line.startswith("|")]
    return {title.strip(): [cell.strip() for cell in cells] for title, *cells in lines}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.needs("postgres")] if name == "postgres" else [])
        for name in MEASURES
    ],
)
def test_each_measure_runs_and_is_reported(name, capsys, tmp_path):
    assert main(["--quick", "--only", name, "--report", str(tmp_path)]) == 0

    printed = capsys.readouterr().out.strip()
    assert set(ROWS[name]) <= set(rows(printed))
    assert "went wrong" not in printed
    assert "a2a-sdk 1." in printed
    assert printed in (tmp_path / "benchmarks.md").read_text()


def test_the_report_has_a_chart_and_a_failed_measure_loses_no_other(monkeypatch, capsys, tmp_path):
    async def broken(sizes, stores):
        raise WrongReply("Expected tea.")

    async def dear(sizes, stores):
        ours, theirs = Figure("ours", [1, 5], "ms"), Figure("theirs", [2, 2], "ms")
        return [Ratio("Brewing", ours, theirs, Target("at most", 0.6), "peers")]

    monkeypatch.setitem(MEASURES, "broken", broken)
    monkeypatch.setitem(MEASURES, "dear", dear)

    assert main(["--only", "broken", "dear", "--report", str(tmp_path)]) == 1

    printed = capsys.readouterr()
    assert "Expected tea." in printed.err
    assert "Failed, and so left out: broken." in printed.out
    cells = ["ours: 3.00 ms", "theirs: 2.00 ms", "1.50", "0.50 to 2.50", "at most 0.6", "NO"]
    assert rows(printed.out)["Brewing"] == cells
    assert "(benchmarks.svg)" in (tmp_path / "benchmarks.md").read_text()
    drawn = set(ElementTree.parse(tmp_path / "benchmarks.svg").getroot().itertext())
    assert {"Brewing", "1.50"} <= drawn


def test_rows_left_out_for_want_of_postgres_are_mentioned(monkeypatch, capsys):
    monkeypatch.setattr(stores, "find_postgres", lambda: None)

    assert main(["--only", "postgres"]) == 0
    assert "Left out: the rows that need PostgreSQL" in capsys.readouterr().out


def test_another_system_is_refused(monkeypatch, capsys):
    monkeypatch.setattr(sys, "platform", "darwin")

    with pytest.raises(SystemExit):
        main([])
    assert "run them on Linux" in capsys.readouterr().err


async def test_a_server_that_cannot_start_shows_its_log():
    with pytest.raises(RuntimeError, match=r"(?s)did not start.*no attribute 'absent'"):
        async with running(Server("bare Starlette", "floor:absent")):
            pass


async def test_sides_take_turns_to_go_first():
    clock = iter(range(6))

    async def side():
        return next(clock)

    assert await alternate(3, side, side) == [[0, 3, 4], [1, 2, 5]]


@pytest.mark.parametrize(("ours", "theirs"), [(-1, 2), (1, -2), (-1, -2), (1, 0)])
def test_a_difference_lost_in_noise_meets_no_target(ours, theirs):
    ratio = Ratio("", Figure("", [ours], "ms"), Figure("", [theirs], "ms"), Target("below", 1))

    assert (ratio.value, ratio.holds) == (math.inf, False)


def chunk(text, append=True):
    return {"artifactUpdate": {"artifact": {"parts": [{"text": text}]}, "append": append}}


def status(state):
    return {"status": {"state": f"TASK_STATE_{state}"}}


DONE = {"statusUpdate": status("COMPLETED")}


@pytest.mark.parametrize(
    "events",
    [
        [chunk("a"), chunk("c"), DONE],
        [chunk("a"), chunk("c"), chunk("abc", append=False), DONE],
        [chunk("a"), chunk("a"), chunk("bc"), DONE],
        [chunk("abc"), chunk("ab", append=False), DONE],
        [chunk("abc"), {"statusUpdate": status("FAILED")}],
        [chunk("abc")],
    ],
    ids=["missing", "missing, then replaced", "repeated", "cut short", "failed", "unfinished"],
)
def test_a_wrong_stream_is_caught(events):
    with pytest.raises(WrongReply):
        check_stream(events, "abc")


@pytest.mark.parametrize(("state", "text"), [("COMPLETED", "ab"), ("WORKING", "abc")])
def test_a_wrong_task_is_caught(state, text):
    with pytest.raises(WrongReply):
        check_task({**status(state), "artifacts": [{"parts": [{"text": text}]}]}, "abc")
