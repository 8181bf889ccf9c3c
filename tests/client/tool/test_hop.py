"""What goes down a call of a served tool, and what comes up from it."""

import asyncio
import json
from dataclasses import dataclass

import pytest

from any2a import Answer, File, Limits, Progress, Question, RemoteAgent, RemoteTool, Turn, Usage
from any2a.adapter.errors import Outgrown
from any2a.client.tool import progress
from tests.client.rigs import card_for, scripted, status, task, until

PDF = File("invoice.pdf", b"%PDF\xff")


def desk_of(tool):
    """Its message is the tool's arguments as JSON, or plain text to pass on."""

    async def desk(turn: Turn):
        turn.add_usage(Usage(1, 1, 1))
        arguments = json.loads(turn.text) if turn.text[0] == "{" else {"message": turn.text}
        return (await tool.call(**arguments)).text

    return desk


def calling(**arguments):
    return json.dumps({"message": "Book it."} | arguments)


@pytest.fixture
def through(served):
    """A caller of a desk whose tool is `far`."""

    def start(far, *, name="far", timeout=None, **options):
        url = far if isinstance(far, str | RemoteAgent) else served(far, name=name, usage=True).url
        desk = served(desk_of(RemoteTool(url, timeout=timeout)), usage=True, **options)
        return RemoteAgent(desk.url)

    return start


def lists(turn: Turn):
    return repr([[(f.name, f.media_type, f.content or f.url) for f in turn.files], [*turn.data]])


async def test_only_the_named_files_go_down_from_any_turn(through):
    desk = through(lists)
    first = await desk.ask(calling(), files=[PDF, File("private.png", b"\x89PNG")])

    reply = await desk.ask(calling(files=["invoice.pdf"] * 2, data='{"po": 7}'), after=first)

    assert first.text == "[[], []]"
    assert reply.text == repr([[(PDF.name, "application/pdf", PDF.content)], [{"po": 7}]])


async def test_a_file_that_one_remote_call_made_can_go_down_the_next(through):
    desk = through(lambda turn: lists(turn) if turn.files else PDF)
    made = await desk.ask("Make it.")

    reply = await desk.ask(calling(files="invoice.pdf"), after=made)

    assert list(made.files) == [PDF]
    assert repr(PDF.content) in reply.text


@pytest.mark.parametrize("none", [None, "", [], "null", "{}", "[]"])
async def test_what_a_strict_schema_makes_a_model_write_for_none_is_none(through, none):
    files = none if none in (None, "", []) else []

    assert (await through(lists).ask(calling(files=files, data=none))).text == "[[], []]"


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"files": ["invoice"]}, "no file named 'invoice'. Its files are: 'invoice.pdf'"),
        ({"files": [__file__]}, "no file named"),
        ({"files": [7]}, "list of file names"),
        ({"data": "{po: 7}"}, "data is not JSON"),
        ({"data": "[" * 200 + "]" * 200}, "Nothing was sent"),
        ({"files": ["invoice.pdf"]}, "does not take 'invoice.pdf' (application/pdf)"),
    ],
)
async def test_the_model_is_told_why_nothing_was_sent(through, saying, arguments, told):
    far = saying("Booked.")

    reply = await through(far.url).ask(calling(**arguments), files=[PDF])

    assert told in reply.text
    assert far.methods == []


async def test_outside_a_server_a_name_is_never_a_path(shop):
    step = await RemoteTool(shop.url).call("Read it.", files=[__file__])

    assert "Nothing was sent" in step.text
    assert shop.turns == []


async def notes_of(agent):
    *events, reply = [event async for event in agent.stream("Go.")]
    return [event for event in events if isinstance(event, Progress)], reply


async def test_progress_and_usage_come_up_from_any_depth(through):
    async def ocr(turn: Turn):
        turn.add_usage(Usage(100, 10, 1))
        yield Progress("Page\x1b[2J 1\nof 3")
        yield Progress.using("scan")
        yield "Total: 5"

    notes, reply = await notes_of(through(through(ocr, name="ocr")))

    assert [(note.tool, tuple(note.agents)) for note in notes] == [
        (None, ("desk", "ocr")),
        ("scan", ("desk", "ocr")),
    ]
    assert notes[0].text.isprintable()
    assert (reply.text, reply.usage) == ("Total: 5", Usage(102, 12, 3))


@pytest.mark.parametrize(("hidden", "seen"), [("scan", ["Reading"]), ("far", [])])
async def test_a_hidden_tool_stays_hidden_with_all_that_is_below_it(through, hidden, seen):
    async def ocr(turn: Turn):
        yield Progress("Reading")
        yield Progress.using("scan")
        yield "Total: 5"

    notes, _ = await notes_of(through(ocr, hide_tools=[hidden]))

    assert [note.text for note in notes] == seen


async def test_the_volume_of_progress_is_bounded(through, site, monkeypatch):
    monkeypatch.setattr(progress, "NOTES_PER_SECOND", 0)
    chatter = [status("working", f"{number} " + "x" * 2000) for number in range(200)]
    site.serve(scripted(card_for(site.url), [*chatter, {"task": task("completed", "Done.")}]))

    notes, reply = await notes_of(through(site.url))

    assert (len(notes), reply.text) == (progress.BURST, "Done.")
    assert max(len(note.text) for note in notes) <= progress.MAX_NOTE_CHARS


async def test_usage_before_a_remote_question_and_of_a_remote_failure_counts_once(through):
    def far(turn: Turn):
        turn.add_usage(Usage(100, 10, 1))
        if turn.resumes:
            raise RuntimeError
        return Question("Which?")

    desk = through(far)
    asked = await desk.ask("Go.")
    failed = await desk.ask("That one.", after=asked)

    assert "failed" in failed.text
    assert asked.usage == failed.usage == Usage(101, 11, 2)


@dataclass
class Refused:
    pass


async def test_the_model_is_told_of_a_cut_and_of_the_datas_type(through):
    reply = await through(lambda turn: Answer("Thr", data=Refused(), truncated=True)).ask("Go.")

    assert "of the type Refused" in reply.text
    assert "incomplete" in reply.text


def outgrows(turn: Turn):
    if turn.text == "more":
        raise Outgrown
    return turn.context_id


async def test_a_conversation_that_outgrew_its_model_is_left_for_a_new_one(through):
    desk = through(outgrows)
    first = await desk.ask("one")
    same = await desk.ask("two", after=first)
    full = await desk.ask("more", after=same)
    new = await desk.ask("three", after=full)

    assert "next call starts a new one" in full.text
    assert first.text == same.text != new.text == (await desk.ask("four", after=new)).text


async def test_so_is_one_outside_a_server(served):
    tool, steps = RemoteTool(served(outgrows).url), []
    for text in ("one", "more", "two", "three"):
        steps.append(await tool.call(text, links=[step.link for step in steps]))

    assert steps[0].text != steps[2].text == steps[3].text


@pytest.mark.parametrize("given_to", ["tool", "agent"])
async def test_a_timeout_that_was_given_cancels_the_remote_task(through, shop, given_to):
    agent = RemoteAgent(shop.url, timeout=1 if given_to == "agent" else 600)

    reply = await through(agent, timeout=1 if given_to == "tool" else None).ask("wait")

    assert "did not answer within 1 s" in reply.text
    await until(lambda: shop.cancelled)


async def test_otherwise_a_call_has_the_time_that_its_turn_has_left(through, shop, monkeypatch):
    limits, timeout = [], asyncio.timeout
    desk = through(shop.url, limits=Limits(turn_seconds=7200))
    monkeypatch.setattr(asyncio, "timeout", lambda s: (limits.append(s or 0), timeout(s))[1])

    await desk.ask("Hi.")

    assert any(7100 < seconds < 7200 for seconds in limits)
