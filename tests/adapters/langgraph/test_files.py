from base64 import b64encode

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.tools import tool

from any2a import (
    File,
)
from any2a.testing import Call
from any2a_langgraph import LangGraphAdapter
from tests.adapters.langgraph.helpers import PNG, line_of, say


async def test_file_blocks_in_artifacts_and_the_answer_are_sent_once(served, model, llm):
    image = {"type": "image", "base64": b64encode(PNG).decode(), "mime_type": "image/png"}

    @tool(response_format="content_and_artifact")
    def draw():
        """Draw a chart."""
        return "Drawn.", [{**image, "extras": {"filename": "chart.png"}}, {"rows": 3}]

    model.play([Call("draw"), "Here.", "Welcome."])
    remote = served(create_agent(llm, [draw]))
    reply = await remote.ask("Draw")
    assert list(reply.files) == [File("chart.png", PNG)]
    assert not (await remote.ask("Thanks", after=reply)).files

    painter = served(line_of(say([{"type": "text", "text": "Done."}, image])))
    reply = await painter.ask("Paint")
    assert (reply.text, list(reply.files)) == ("Done.", [File("image.png", PNG)])


async def test_a_deep_agents_files_are_sent_on_request_and_again_when_changed(served, model, llm):
    agent = create_deep_agent(llm, interrupt_on={"edit_file": True})
    write = [Call("write_file", file_path=f"/out/{name}.md", content="Draft") for name in "ab"]
    edit = Call("edit_file", file_path="/out/a.md", old_string="Draft", new_string="Final")
    model.play([write, "Written."] * 2 + ["Welcome.", edit, "Edited."])
    assert not (await served(agent).ask("Write")).files

    remote = served(LangGraphAdapter(agent, send_files=True))
    reply, sent = None, []
    for text in ["Write", "Thanks", "Edit", "yes"]:
        reply = await remote.ask(text, after=reply)
        sent.append({file.name: file.content for file in reply.files})
    assert sent == [{"out_a.md": b"Draft", "out_b.md": b"Draft"}, {}, {}, {"out_a.md": b"Final"}]


def test_send_files_is_refused_for_a_graph_with_none():
    with pytest.raises(ValueError, match="deep agent"):
        LangGraphAdapter(line_of(say("Hi")), send_files=True)
