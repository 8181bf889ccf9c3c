"""Plain functions as agents, and what the core does with their input and output."""

import asyncio
import base64
import json
import sys
import threading
from functools import partial

import pytest
from pydantic import BaseModel

from any2a import Answer, Approval, Delta, File, Progress, Question, Turn, current_turn, to_a2a
from any2a.adapter import Adapter, Profile
from tests.support import RpcError, Wire, answer, message, said, state


def plain(text):
    return text.upper()


async def awaited(text):
    return text.upper()


def generator(text):
    yield from text.upper()


async def async_generator(text):
    for letter in text.upper():
        yield letter


def annotated(request: Turn):
    return request.text.upper()


def quoted(request: "Turn"):
    return request.text.upper()


def named(turn):
    return turn.text.upper()


def with_options(text, *, change):
    return change(text)


@pytest.mark.parametrize(
    "agent",
    [
        *(plain, awaited, generator, async_generator, annotated, quoted, named),
        lambda text: awaited(text),
        partial(with_options, change=str.upper),
    ],
)
async def test_every_kind_of_function_answers(served, agent):
    assert answer(await Wire(served(agent)).send("hi")) == "HI"


@pytest.mark.parametrize(
    ("agent", "problem"),
    [
        (object(), "cannot serve an object of type object.*google.adk"),
        ("agent.py", "cannot serve an object of type str"),
        (dict, "got the class dict. Create one"),
        (lambda: None, "takes one argument.*call it and pass the result"),
        (lambda a, b: None, "takes one argument"),
    ],
)
def test_what_is_no_agent_is_refused_with_the_cure(agent, problem):
    with pytest.raises(TypeError, match=problem):
        to_a2a(agent)


async def test_sync_functions_do_not_stall_each_other(served):
    everyone = threading.Barrier(50, timeout=30)
    wire = Wire(served(lambda text: str(everyone.wait())))
    tasks = await asyncio.gather(*(wire.send("hi") for _ in range(50)))
    assert sorted(int(answer(task)) for task in tasks) == list(range(50))


async def test_a_stream_is_one_artifact_with_progress_apart(served):
    def agent(text):
        yield "Let me look."
        yield Progress.using("search")
        yield Progress.using("secret_tool")
        current_turn().progress("Half way")
        yield "Found."
        return Answer("Found.")

    events = await Wire(served(agent, hide_tools=["secret_tool"])).stream("hi")
    chunks = [event["artifactUpdate"] for event in events if "artifactUpdate" in event]
    statuses = [event["statusUpdate"] for event in events if "statusUpdate" in event]
    assert [
        (c["artifact"]["parts"][0]["text"], c.get("append"), c.get("lastChunk")) for c in chunks
    ] == [("Let me look.", None, None), ("\n\nFound.", True, None), ("Found.", None, True)]
    assert [said(status) for status in statuses[:-1]] == ["Using search", "Half way"]
    assert "message" not in statuses[-1]["status"]


async def test_a_silent_stream_is_kept_open_with_pings(served, clerk, monkeypatch):
    monkeypatch.setattr("any2a.server.bindings.replies.PING_SECONDS", 0.05)
    monkeypatch.setattr("any2a.server.bindings.outbox.TICK_SECONDS", 0.02)
    call = {"method": "SendStreamingMessage", "params": {"message": message("hold")}}
    async with (
        Wire(served(clerk.clerk)).client() as client,
        client.stream("POST", "/", json={"jsonrpc": "2.0", "id": "a", **call}) as response,
    ):
        async for line in response.aiter_lines():
            if line == ": ping":
                clerk.release()
            elif line:
                last = json.loads(line.removeprefix("data: "))
    assert (last["id"], state(last["result"]["statusUpdate"])) == ("a", "completed")


async def test_a_reader_that_falls_far_behind_misses_nothing(served):
    finished = threading.Event()

    async def agent(text):
        for number in range(3000):
            yield f"{number:04000}"
            yield Progress("More")
        finished.set()

    async with Wire(served(agent)).events("SendStreamingMessage", message=message("go")) as events:
        assert await asyncio.to_thread(finished.wait, 60)
        updates = [event["artifactUpdate"] async for event in events if "artifactUpdate" in event]
    *pieces, whole = [update["artifact"]["parts"][0]["text"] for update in updates]
    assert "".join(pieces) == whole == "".join(f"{number:04000}" for number in range(3000))


async def test_whole_numbers_stay_integers_and_metadata_arrives(served):
    wire = Wire(served(lambda turn: repr((turn.data, turn.metadata, turn.message_id))))
    task = await wire.send({"data": {"n": 3, "x": [1.5, 2]}}, metadata={"k": 7}, messageId="m")
    assert answer(task) == "(({'n': 3, 'x': [1.5, 2]},), {'k': 7}, 'm')"


async def test_structured_output_is_data_with_text_beside_it(served):
    class Stock(BaseModel):
        left: int
        serial: int

    task = await Wire(served(lambda text: Stock(left=3, serial=2**60))).send("hi")
    text, data = task["artifacts"][0]["parts"]
    assert text["text"] == f'{{"left": 3, "serial": "{2**60}"}}'
    assert data["data"] == {"left": 3, "serial": str(2**60)}


async def test_a_function_of_text_gets_the_answer_to_its_question(served):
    wire = Wire(served(lambda text: Question("Where?") if text == "ship" else f"To {text}"))
    assert answer(await wire.send("Lyon", after=await wire.send("ship"))) == "To Lyon"


def file(name, content, media_type=""):
    return {"raw": base64.b64encode(content).decode(), "filename": name, "mediaType": media_type}


@pytest.mark.parametrize(
    "sent",
    [
        file("a.csv", "é,1\nü,2\n".encode()),
        file("a.csv", "é,1\r\nü,2\r\n".encode("utf-8-sig"), "application/vnd.ms-excel"),
        file("a.csv", "é,1\rü,2\r".encode(), "application/octet-stream"),
        file("a.csv", "é,1\nü,2\n".encode("utf-16"), "Text/CSV; charset=UTF-16"),
        file("a.csv", "é,1\nü,2\n".encode("cp1252"), 'text/csv; charset="windows-1252"'),
    ],
)
async def test_a_text_file_reads_the_same_however_it_was_saved(served, sent):
    assert answer(await Wire(served(lambda text: text)).send(sent)) == "File 'a.csv':\né,1\nü,2\n"


@pytest.mark.parametrize(
    ("sent", "problem"),
    [
        (file("a.txt", "é".encode("cp1252")), "'a.txt' is not utf-8 text. Save it as UTF-8"),
        (file("a.txt", "abc".encode("utf-16-le")), "'a.txt' is not utf-8 text"),
        (file("a.txt", b"abc", "text/plain; charset=rot13"), "is not rot13 text"),
        (file("a.txt", b"abc-", "text/plain; charset=punycode"), "is not punycode text"),
        (file("clip.mp4", b"\0"), r"cannot take 'clip.mp4' \('video/mp4'\)"),
    ],
)
async def test_a_file_that_the_agent_cannot_take_is_refused_by_name(served, sent, problem):
    with pytest.raises(RpcError, match=problem) as refusal:
        await Wire(served(plain)).send(sent)
    assert refusal.value.code == -32005


async def test_a_large_file_reaches_the_agent_but_is_not_sent_back(served):
    wire = Wire(served(lambda turn: File("size.txt", b"%d" % len(turn.files[0].content))))
    task = await wire.send(file("big.bin", b"x" * 100_000))
    assert task["artifacts"][0]["parts"] == [file("size.txt", b"100000", "text/plain")]
    assert "big.bin" in task["history"][0]["parts"][0]["text"]


def too_deep(text):
    data = []
    for _ in range(60):
        data = [data]
    return data


async def cancels_itself(text):
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    "agent",
    [
        lambda text: sys.exit(1),
        lambda text: object(),
        lambda text: next(iter([])),
        lambda text: (Delta([letter]) for letter in text),
        lambda text: Approval("order", id=object()),
        lambda turn: turn.progress(None),
        too_deep,
        cancels_itself,
    ],
)
async def test_whatever_goes_wrong_the_task_ends(served, agent):
    wire = Wire(served(agent))
    for _ in range(2):
        assert state(await wire.get(await wire.send("hi"))) == "failed"


async def test_half_a_character_from_a_model_does_not_fail_the_task(served):
    assert answer(await Wire(served(lambda text: "a\ud83d")).send("hi")) == "a?"


def test_current_turn_says_where_it_works():
    with pytest.raises(LookupError, match="only while any2a runs the agent"):
        current_turn()


async def test_only_a_web_address_is_handed_to_a_model_as_a_file(served):
    class Viewer(Adapter):
        async def describe(self):
            return Profile(url_types=["image/*"])

        async def run(self, turn):
            yield Answer(f"{[file.url for file in turn.media]} {turn.prompt}")

    urls = ["https://example.com/a.png", "file:///b.png", "/c.png"]
    assert answer(await Wire(served(Viewer())).send(*({"url": url} for url in urls))) == (
        "['https://example.com/a.png'] "
        "File 'b.png' is at file:///b.png\n\nFile 'c.png' is at /c.png"
    )


async def test_an_iterator_in_the_data_is_in_both_parts(served):
    task = await Wire(served(lambda text: {"rows": map(str.upper, text)})).send("ab")
    text, data = task["artifacts"][0]["parts"]
    assert json.loads(text["text"]) == data["data"] == {"rows": ["A", "B"]}
