"""Files and data, in and out."""

import json
import select
import socket
from base64 import b64decode, b64encode

import pytest
from pydantic import BaseModel

from any2a.adapter import File, current_turn
from any2a.client import RemoteAgentError
from any2a.testing.contract.gaps import needs
from any2a.testing.contract.stage import Stage
from any2a.testing.contract.wire import answer_of
from any2a.testing.improvise import response_schema
from any2a.testing.request import ModelRequest
from any2a.testing.script import Call, Response

_PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
_IMAGE = File("lamp.png", b64decode(_PIXEL))
_PDF = File("invoice.pdf", b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n%%EOF\n")


class Quote(BaseModel):
    sku: str
    quantity: int
    price: float


def _parts_with(file: File, request: ModelRequest) -> list[str]:
    """The type of each content part that holds the file."""
    uri = f"data:{file.media_type};base64,{b64encode(file.content or b'').decode()}"
    contents = [message.get("content") for message in request.messages]
    parts = [part for content in contents if isinstance(content, list) for part in content]
    return [part["type"] for part in parts if uri in json.dumps(part)]


class FileTests:
    def test_a_text_file_reaches_the_model_with_its_name(self, stage: Stage) -> None:
        agent = stage.start(["Read."])

        agent.ask("Sum this.", files=[File("stock.csv", "sku,count\nCAFÉ,3".encode())])

        for expected in ("Sum this.", "stock.csv", "sku,count\nCAFÉ,3"):
            assert expected in stage.seen.prompt

    def test_text_in_another_encoding_is_read_or_refused_by_name(self, stage: Stage) -> None:
        agent = stage.start(["Hello, Ada.", "Read."])
        first = agent.ask("I am Ada.")
        file = File("stock.csv", "sku,count\nCAFÉ,3".encode("cp1252"))

        try:
            agent.ask("Sum this.", files=[file], after=first)
        except RemoteAgentError as refusal:
            assert "stock.csv" in str(refusal) and "UTF-8" in str(refusal)
        else:
            assert "CAFÉ,3" in stage.seen.transcript
        stage.goes_on(agent, first.context_id)

    def test_data_alone_reaches_the_model_with_its_integers(self, stage: Stage) -> None:
        task = stage.start(["Got it."]).send({"data": {"sku": "LAMP", "quantity": 37}})

        assert answer_of(task) == "Got it."
        assert "LAMP" in stage.seen.prompt
        assert "37" in stage.seen.prompt and "37.0" not in stage.seen.prompt

    @needs("images")
    def test_an_image_alone_reaches_the_model_and_is_remembered(self, stage: Stage) -> None:
        agent = stage.start(["A lamp.", "Green."])

        reply = agent.ask("What colour?", after=agent.ask(files=[_IMAGE]))

        assert reply.text == "Green."
        assert [_parts_with(_IMAGE, seen) for seen in stage.model.requests] == [["image_url"]] * 2

    @needs("images")
    def test_a_media_type_reaches_the_model_in_its_plain_form(self, stage: Stage) -> None:
        agent = stage.start(lambda request: "A lamp.")

        for written in ("IMAGE/PNG", "image/png; name=lamp.png"):
            task = agent.send({"raw": _PIXEL, "mediaType": written, "filename": "lamp.png"})

            assert answer_of(task) == "A lamp."
            assert _parts_with(_IMAGE, stage.seen) == ["image_url"]

    @needs("pdfs")
    def test_a_pdf_reaches_the_model_as_a_file(self, stage: Stage) -> None:
        stage.start(["Paid."]).ask("Is this paid?", files=[_PDF])

        assert _parts_with(_PDF, stage.seen) == ["file"]
        assert "Is this paid?" in stage.seen.prompt

    def test_a_file_url_is_passed_on_and_never_fetched(self, stage: Stage) -> None:
        agent = stage.start(lambda request: "Seen.")

        with socket.create_server(("127.0.0.1", 0)) as host:
            for name in ("lamp.png", "invoice.pdf", "notes.txt"):
                url = f"http://127.0.0.1:{host.getsockname()[1]}/{name}"
                agent.ask("See this.", files=[File(name, url=url)])

                assert url in json.dumps(stage.seen.body)
            connections, _, _ = select.select([host], [], [], 0)
            assert not connections

    def test_a_file_that_the_agent_cannot_take_is_refused_by_name(self, stage: Stage) -> None:
        declared = {"images": _IMAGE, "pdfs": _PDF}
        unwanted = [File("shop.db", b"\0\xff", media_type="application/vnd.sqlite3")]
        unwanted += [file for gap, file in declared.items() if gap in stage.gaps]
        agent = stage.start(["Hello, Ada.", "Ada."])
        first = agent.ask("I am Ada.")

        for file in unwanted:
            with pytest.raises(RemoteAgentError, match=file.name):
                agent.ask("Open this.", files=[file], after=first)

        assert agent.ask("Who am I?", after=first).text == "Ada."
        assert stage.seen.texts("user") == ["I am Ada.", "Who am I?"]

    def test_a_file_that_a_tool_makes_arrives_whole_and_once(self, stage: Stage) -> None:
        def print_invoice() -> str:
            """Make the invoice."""
            current_turn().attach(_PDF)
            return "attached"

        agent = stage.start([Call("print_invoice"), "Here.", "Bye."], tools=[print_invoice])

        reply = agent.ask("My invoice, please.")

        assert (reply.text, list(reply.files)) == ("Here.", [_PDF])
        assert not agent.ask("Thanks.", after=reply).files

    @needs("structured_output")
    def test_structured_output_arrives_as_data_with_text_beside_it(self, stage: Stage) -> None:
        def quote(request: ModelRequest) -> Response:
            fields = {"sku": request.prompt, "quantity": 3, "price": 19.5}
            if response_schema(request) or not request.tools:
                return json.dumps(fields)
            [output_tool] = request.tools
            return Call(output_tool, **fields)

        agent = stage.start(quote, output_type=Quote)

        first = agent.ask("LAMP")
        second = agent.ask("DESK", after=first)

        assert first.data == {"sku": "LAMP", "quantity": 3, "price": 19.5}
        assert type(first.data["quantity"]) is int
        assert second.data == json.loads(second.text) == first.data | {"sku": "DESK"}
