"""Files to and from the agent."""

from inspect import signature

import pytest
from pydantic_ai import (
    BinaryContent,
    BinaryImage,
    FilePart,
    Tool,
)
from pydantic_ai.capabilities import Hooks

from any2a import File
from any2a.testing import Call
from tests.adapters.pydantic_ai.helpers import PNG


@pytest.mark.skipif("ui_visibility" not in signature(Tool).parameters, reason="New in 2.77.")
async def test_files_that_tools_return_are_sent_once(agent_with, model, served):
    def chart() -> BinaryContent:
        return BinaryContent(PNG, media_type="image/png", identifier="sales")

    def screenshot() -> BinaryContent:
        return BinaryContent(b"secret", media_type="image/png")

    agent = agent_with(tools=[chart, Tool(screenshot, ui_visibility="redacted")])
    model.play([[Call("chart"), Call("screenshot")], "Here.", "Welcome."])
    remote = served(agent)

    reply = await remote.ask("Draw")

    assert list(reply.files) == [File("sales.png", PNG, media_type="image/png")]
    assert not (await remote.ask("Thanks", after=reply)).files


async def test_an_image_from_the_model_is_sent(agent_with, model, served):
    async def draw(ctx, *, request_context, response):
        image = BinaryImage(PNG, media_type="image/png", identifier="chair.png")
        response.parts = [*response.parts, FilePart(image)]
        return response

    model.play(["Here."])

    reply = await served(agent_with(capabilities=[Hooks(after_model_request=draw)])).ask("Draw")

    assert (reply.text, list(reply.files)) == ("Here.", [File("chair.png", PNG)])


async def test_a_file_as_the_output_is_sent(agent_with, model, served):
    def report(text: str) -> BinaryContent:
        return BinaryContent(text.encode(), media_type="text/csv", identifier="report.csv")

    model.play([Call("final_result", text="a,b")])

    reply = await served(agent_with(output_type=report)).ask("Report")

    assert list(reply.files) == [File("report.csv", b"a,b")]
