"""After a save and a load, the provider is sent what the framework alone would send it.

Within one turn a framework works from its own memory, so that turn's requests are the reference.
"""

import asyncio
import json
from threading import Event
from typing import Any

import pytest

from any2a.testing.contract.approvals import DESKS, LAMPS
from any2a.testing.contract.gaps import needs
from any2a.testing.contract.stage import Stage, calls_with_results
from any2a.testing.contract.wire import PATIENCE, answer_of
from any2a.testing.request import ModelRequest
from any2a.testing.script import Call, Fail, Piece, Response, Think

_THOUGHT = "Mulling it over."
_STEP: list[Piece] = [
    Think(_THOUGHT),
    "One moment. ",
    LAMPS,
    Call("check_stock", sku="CHAIR"),
    DESKS,
]


def _history(request: ModelRequest) -> list[dict[str, Any]]:
    """Each message's role, text and calls. Ids differ from one conversation to the next."""
    roles = {message["role"] for message in request.messages}
    texts = {role: iter(request.texts(role)) for role in roles}
    return [
        {
            "role": message["role"],
            "text": next(texts[message["role"]]),
            "calls": [
                (call["function"]["name"], json.loads(call["function"]["arguments"]))
                for call in message.get("tool_calls") or ()
            ],
        }
        for message in request.messages
    ]


class HistoryTests:
    @pytest.mark.parametrize("end", ["Ordered.", Fail()], ids=["answer", "failure"])
    def test_the_next_turn_begins_with_what_the_last_one_sent(
        self, stage: Stage, end: Response
    ) -> None:
        tools = [stage.shop.check_stock, stage.shop.place_order]
        agent = stage.start([_STEP, Call("check_stock", sku="SOFA"), end], tools=tools)
        context = agent.send("Restock.")["contextId"]
        from_memory = _history(stage.seen)

        stage.goes_on(agent, context)

        assert _history(stage.seen)[: len(from_memory)] == from_memory

    @needs("approvals")
    def test_a_pause_changes_nothing_that_the_model_is_sent(self, stage: Stage) -> None:
        shop = stage.shop
        stage.start([_STEP, "Ordered."], tools=[shop.check_stock, shop.place_order]).ask("Restock.")
        from_memory = stage.seen
        agent = stage.start(
            [_STEP, "Ordered."], tools=[shop.check_stock], gated_tools=[shop.place_order]
        )

        reply = agent.ask("Restock.")
        while reply.requests:
            reply = agent.ask("yes", after=reply)

        assert _history(stage.seen) == _history(from_memory)
        thoughts = [json.dumps(each.body).count(_THOUGHT) for each in (stage.seen, from_memory)]
        assert thoughts[0] == thoughts[1]

    def test_after_a_cancel_each_result_is_in_its_calls_place(self, stage: Stage) -> None:
        started = Event()

        async def fetch(item: str) -> str:
            """Fetch an item from the back."""
            if item == "SOFA":
                started.set()
                await asyncio.Event().wait()
            return f"Fetched {item}"

        items = ["LAMP", "SOFA", "DESK"]
        step: list[Piece] = [Think(_THOUGHT), *(Call("fetch", item=item) for item in items)]
        agent = stage.start([step, "Still here."], tools=[fetch])
        task = agent.begin("Fetch them all.")
        assert started.wait(PATIENCE)

        agent.cancel(task["id"])

        assert answer_of(agent.send("Hello?", contextId=task["contextId"])) == "Still here."
        results = calls_with_results(stage.seen)
        assert [json.loads(arguments)["item"] for arguments, _ in results] == items
        for item, (_, result) in zip(items, results, strict=True):
            assert f"Fetched {item}" in result or "Fetched" not in result
        assert "Fetched SOFA" not in stage.seen.transcript
