"""Files and artifacts."""

import json

import pytest
from google.adk.agents import (
    LlmAgent,
)
from google.adk.apps import App
from google.adk.artifacts import InMemoryArtifactService
from google.adk.plugins.save_files_as_artifacts_plugin import SaveFilesAsArtifactsPlugin
from google.adk.tools import (
    ToolContext,
)
from google.genai import types

from any2a import (
    AuthRequired,
    File,
)
from any2a.testing import Call
from any2a_adk import AdkAdapter
from tests.adapters.adk.helpers import PNG, results


@pytest.mark.parametrize("own_service", [False, True])
async def test_an_artifact_is_sent_once_and_kept_for_later(llm, start, own_service):
    async def draw(tool_context: ToolContext) -> str:
        """Draw the lamp."""
        for content in (b"sketch", PNG):
            part = types.Part.from_bytes(data=content, mime_type="image/png")
            await tool_context.save_artifact("lamp.png", part)
        return "drawn"

    async def check(tool_context: ToolContext) -> bool:
        """Check the drawing."""
        return (await tool_context.load_artifact("lamp.png")).inline_data.data == PNG

    service = InMemoryArtifactService() if own_service else None
    agent = llm("clerk", [Call("draw"), "Here.", Call("check"), results], tools=[draw, check])
    remote = start(AdkAdapter(agent, artifact_service=service))

    first = await remote.ask("Draw.")
    second = await remote.ask("Check.", after=first)

    assert list(first.files) == [File("lamp.png", PNG)]
    assert (json.loads(second.text), list(second.files)) == ({"result": True}, [])
    assert not own_service or service.artifacts


async def test_an_upload_becomes_an_artifact_under_its_name(llm, start):
    async def files(tool_context: ToolContext) -> list:
        """List the files."""
        return await tool_context.list_artifacts()

    agent = llm("clerk", [Call("files"), results], tools=[files])
    app = App(name="shop", root_agent=agent, plugins=[SaveFilesAsArtifactsPlugin()])
    remote = start(AdkAdapter(app, media_types=["application/zip"]))

    reply = await remote.ask("Keep this.", files=[File("stock.zip", b"PK\0")])

    assert json.loads(reply.text) == {"result": ["stock.zip"]} and not reply.files


async def test_files_must_suit_every_model(llm, start):
    def gemini():
        return LlmAgent(name="reader", model="gemini-2.5-flash")

    alone = await start(gemini()).card()
    mixed = await start(llm("desk", [], sub_agents=[gemini()])).card()

    assert {"application/pdf", "audio/*"} <= set(alone.default_input_modes)
    assert "application/pdf" not in mixed.default_input_modes
    assert "image/*" in mixed.default_input_modes


async def test_an_artifact_outlasts_a_sign_in(llm, start):
    async def export(tool_context: ToolContext) -> str:
        """Export the orders."""
        await tool_context.save_artifact("orders.txt", types.Part(text="lamp"))
        return "Saved."

    def mail() -> str:
        """Mail the orders."""
        raise AuthRequired("Sign in.")

    remote = start(llm("clerk", [Call("export"), Call("mail"), "Done."], tools=[export, mail]))

    reply = await remote.ask("Signed in.", after=await remote.ask("Export."))

    assert [(file.name, file.content) for file in reply.files] == [("orders.txt", b"lamp")]
