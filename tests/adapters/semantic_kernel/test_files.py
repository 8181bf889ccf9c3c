from contextlib import suppress

import pytest
from pydantic import BaseModel
from semantic_kernel.connectors.ai.open_ai import OpenAIChatPromptExecutionSettings
from semantic_kernel.contents import ImageContent
from semantic_kernel.functions import KernelArguments, kernel_function

from any2a import (
    File,
    RemoteAgentError,
)
from any2a.testing import Call, Fail
from tests.adapters.semantic_kernel.helpers import report


class TestFilesAndData:
    async def test_content_that_a_function_returns_goes_to_the_caller(self, model, make, host):
        @kernel_function
        def draw() -> ImageContent:
            return ImageContent(data=b"\x89PNG", data_format="base64", mime_type="image/png")

        model.play([Call("draw"), report])

        reply = await host(make(draw)).ask("Draw.")

        assert list(reply.files) == [File("draw.png", b"\x89PNG", media_type="image/png")]
        assert reply.text == "The file draw.png goes to the user with your answer."

    async def test_images_in_a_list_go_to_the_caller(self, model, make, host):
        @kernel_function
        def draw():
            png = {"data_format": "base64", "mime_type": "image/png"}
            return ["Two:", ImageContent(data=b"one", **png), ImageContent(data=b"two", **png)]

        model.play([Call("draw"), report])

        reply = await host(make(draw)).ask("Draw.")

        assert [file.content for file in reply.files] == [b"one", b"two"]
        assert "Two:" in reply.text and reply.text.count("goes to the user") == 2

    async def test_images_are_remembered(self, model, make, host):
        url = f"{model.url}/chair.jpg"
        files = [File("a", b"\x89PNG", media_type="Image/PNG; x=1"), File("chair.jpg", url=url)]
        remote = host(make())

        await remote.ask("And now?", after=await remote.ask("Look.", files=files))

        parts = model.requests[-1].messages[0]["content"]
        assert [part["image_url"]["url"] for part in parts if part["type"] == "image_url"] == [
            "data:image/png;base64,iVBORw==",
            url,
        ]

    async def test_a_local_path_is_no_image_url(self, model, make, host, tmp_path):
        (path := tmp_path / "chair.png").write_bytes(b"\x89PNG")

        with suppress(RemoteAgentError):
            await host(make()).ask("Look.", files=[File(path.name, url=str(path))])

        assert not any("image_url" in str(request.body) for request in model.requests)

    async def test_json_mode_gives_data(self, model, make, host):
        settings = OpenAIChatPromptExecutionSettings(response_format={"type": "json_object"})
        model.play(['{"left": 3}'])

        reply = await host(make(arguments=KernelArguments(settings))).ask("Count.")

        assert reply.data == {"left": 3}

    async def test_an_answer_that_breaks_its_format_fails(self, model, make, host):
        class Stock(BaseModel):
            left: int

        settings = OpenAIChatPromptExecutionSettings(response_format=Stock)
        model.play(['{"left": "some"}'])

        with pytest.raises(RemoteAgentError, match="Stock"):
            await host(make(arguments=KernelArguments(settings)), debug=True).ask("Count.")

    async def test_a_lone_surrogate_does_not_spoil_the_conversation(self, model, make, host):
        model.play(["Half \ud83d", Fail(400), "Fine."])
        remote = host(make())
        first = await remote.ask("Smile.")
        with pytest.raises(RemoteAgentError):
            await remote.ask("Refused.", after=first)

        await remote.ask("Again.", after=first)

        assert model.requests[-1].transcript == "Smile.\nHalf ?\nAgain."
