"""A conversation's files, for its tools."""

from base64 import b64encode

import pytest

from any2a import Answer, File, Limits, Turn, to_a2a
from any2a.adapter import Adapter, Profile
from tests.support import RpcError, Wire, answer

SHEET = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def part(name, content, media_type=SHEET):
    return {"raw": b64encode(content).decode(), "filename": name, "mediaType": media_type}


class Archivist(Adapter):
    """Its model reads only PNG. `read NAME` and `make NAME` are its tools."""

    async def describe(self):
        return Profile(name="archivist", media_types=["image/png"])

    async def run(self, turn: Turn):
        match turn.text.split(" ", 1):
            case ["read", name]:
                try:
                    yield Answer((await turn.file(name)).content.decode())
                except LookupError as error:
                    yield Answer(str(error))
            case ["make", name]:
                turn.attach(File(name, b"made"))
                yield Answer("Made.")
            case _:
                yield Answer(f"{turn.prompt} {[file.media_type for file in turn.media]}")


async def test_a_file_that_the_model_cannot_read_is_refused_with_the_cure(served):
    with pytest.raises(RpcError, match="tool_files="):
        await Wire(served(Archivist())).send("hi", part("q3.xlsx", b"cells"))


async def test_the_model_is_told_only_the_name_of_a_tool_file(served):
    wire = Wire(served(Archivist(), tool_files=[SHEET]))
    told = answer(await wire.send("hi", part("q3.xlsx", b"cells")))
    assert "'q3.xlsx'" in told and "cells" not in told and told.endswith("[]")
    assert SHEET in (await wire.card())["defaultInputModes"]


@pytest.mark.parametrize("written", ["IMAGE/PNG", "image/png; name=a.png", " image/png "])
async def test_a_media_type_reaches_the_model_in_its_plain_form(served, written):
    task = await Wire(served(Archivist())).send("hi", part("a.png", b"png", written))
    assert answer(task).endswith("['image/png']")


async def test_files_of_earlier_turns_outlast_a_restart(served, sql_store):
    old = Wire(served(Archivist(), store=sql_store, tool_files="*/*"))
    task = await old.send("make notes.txt", part("q3.xlsx", b"cells"))

    wire = Wire(served(Archivist(), store=sql_store, tool_files="*/*"))

    assert answer(await wire.send("read q3.xlsx", after=task)) == "cells"
    assert answer(await wire.send("read notes.txt", after=task)) == "made"
    unknown = answer(await wire.send("read /etc/passwd", after=task))
    assert unknown.endswith("Its files are: 'q3.xlsx', 'notes.txt'.")
    assert answer(await wire.send("read q3.xlsx")).endswith("It has no files.")


async def test_files_of_one_name_are_told_apart_in_a_message_and_replaced_later(served, store):
    wire = Wire(served(Archivist(), store=store, tool_files="*/*"))
    task = await wire.send("read q3 (2).xlsx", part("q3.xlsx", b"one"), part("q3.xlsx", b"two"))
    assert answer(task) == "two"
    await wire.send("hi", part("q3.xlsx", b"three"), after=task)
    assert answer(await wire.send("read q3.xlsx", after=task)) == "three"


async def test_a_full_conversation_forgets_its_oldest_files(served, store):
    limits = Limits(conversation_bytes=250)
    wire = Wire(served(Archivist(), store=store, tool_files="*/*", limits=limits))
    for name in "abc":
        task = await wire.send("hi", part(name, name.encode() * 100), contextId="c")
    assert answer(await wire.send("read a", after=task)).endswith("Its files are: 'b', 'c'.")


def test_tool_files_takes_media_types():
    with pytest.raises(ValueError, match=r"media types.*not '\.xlsx'"):
        to_a2a(Archivist(), tool_files=[".xlsx"])


def test_only_a_file_can_be_attached(tmp_path):
    with pytest.raises(TypeError, match=r"Path\. Pass File\(name, content\)"):
        Turn().attach(tmp_path / "report.pdf")
