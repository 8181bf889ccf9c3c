"""States that version 0.1.0 stored, in the format `langgraph/1`, go on."""

import json
import zlib
from base64 import b64decode
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.prebuilt import ToolNode

from any2a import Turn
from any2a_langgraph import LangGraphAdapter
from tests.adapters.langgraph.helpers import Shop, line_of, say, transcript

STORED = Path(__file__).with_name("stored_v1.json")


def extend(items, batches):
    return [*items, *(item for batch in batches for item in batch)]


def graph_for(kind, shop):
    """Never change this: the states were recorded from it, after three finished turns."""

    def call(state):
        last = state["messages"][-1].text == "ship"
        names = ["count", "ship"] if last else ["count"]
        ids = {name: f"{name}{len(state['messages'])}" for name in names}
        calls = [{"name": name, "args": {"sku": "A"}, "id": id} for name, id in ids.items()]
        return {"messages": [AIMessage("", tool_calls=calls)]}

    def recite(state):
        return say(" ".join(m.text for m in state["messages"] if m.type != "ai"))(state)

    nodes = call, ToolNode([shop.count, shop.ship]), recite
    if kind == "subgraph":
        return line_of(line_of(*nodes))
    channel = DeltaChannel(extend, snapshot_frequency=5) if kind == "delta" else transcript()
    return line_of(*nodes, state=TypedDict("Chat", {"messages": Annotated[list, channel]}))


@pytest.mark.parametrize("kind", ["subgraph", "delta", "transcript"])
async def test_a_stored_pause_resumes_with_its_history(kind):
    stored, shop = json.loads(STORED.read_text())[kind], Shop()
    turn = Turn(resumes=True, answers={stored["request"]: True}, conversation_key="key")
    turn.save(zlib.decompress(b64decode(stored["state"])))

    *_, answer = [event async for event in LangGraphAdapter(graph_for(kind, shop)).run(turn)]

    assert answer.text == "a 41 of A b 41 of A c 41 of A ship 41 of A shipped A"
    assert shop.ran == ["ship A"]
