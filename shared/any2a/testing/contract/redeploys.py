"""A decision belongs to the call that the person saw, even if the agent has changed since."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from any2a.testing.contract.gaps import needs
from any2a.testing.contract.stage import Caller, Owner, Stage
from any2a.testing.contract.wire import Json, requests_of, state_of, status_text
from any2a.testing.script import Call

_BEFORE = {"gated_tools": ["refund", "ship", "archive"], "tools": ["close"]}
_AFTER = {
    "other_gates": {"gated_tools": ["close", "ship"], "tools": ["refund"]},
    "no_gates": {"tools": ["refund", "ship", "close"]},
}
# The calls of one step, in order, with the decision on each that is gated at first.
_STEPS: list[dict[str, bool | None]] = [
    {"refund": False},
    {"refund": True},
    {"archive": True},
    {"close": None, "refund": True},
    {"close": None, "ship": True},
    {"refund": True, "ship": False},
    {"refund": False, "ship": True},
]


def _deploy(stage: Stage, store: str, names: dict[str, list[str]], ran: list[str]) -> Owner:
    def tool(name: str) -> Callable[..., str]:
        def run(order: int) -> str:
            """Act on an order."""
            ran.append(name)
            return f"Did {name} {order}"

        run.__name__ = run.__qualname__ = name
        return run

    spec = {field: [tool(name) for name in tools] for field, tools in names.items()}
    return stage.serve(stage.build(**spec), store=store)


def _decide(agent: Caller, task: Json, decisions: dict[str, Any]) -> Json:
    answers = {each["id"]: bool(decisions.get(each["tool"])) for each in requests_of(task)}
    ids = {"taskId": task["id"], "contextId": task["contextId"]}
    return agent.send({"data": {"answers": answers}}, **ids)


class RedeployTests:
    @needs("approvals")
    @pytest.mark.parametrize("after", _AFTER.values(), ids=_AFTER)
    def test_a_redeploy_runs_nothing_that_was_not_approved(
        self, stage: Stage, tmp_path: Path, after: dict[str, list[str]]
    ) -> None:
        store = f"sqlite:///{tmp_path / 'agents.db'}"
        ran: list[str] = []
        old = _deploy(stage, store, _BEFORE, [])
        stage.model.play([[Call(tool, order=7) for tool in step] for step in _STEPS])
        waiting = [old.send("See to order 7.") for _ in _STEPS]
        old.stop()
        new = _deploy(stage, store, after, ran)

        for step, task in zip(_STEPS, waiting, strict=True):
            ran.clear()
            stage.model.play(lambda request: "Settled.")
            seen = [request["tool"] for request in requests_of(task)]
            assert seen

            task = _decide(new, task, step)
            while state_of(task) == "input-required":
                task = _decide(new, task, {})
            said = status_text(task)
            stage.goes_on(new, task["contextId"])

            approved = [tool for tool in seen if step[tool]]
            free = [tool for tool in after["tools"] if tool not in seen]
            assert set(ran) <= {*approved, *free} and len(ran) == len(set(ran)), step
            if state_of(task) != "completed":
                assert "changed" in said, (step, task)
            for tool in step.keys() - {"close"}:
                assert (f"Did {tool}" in stage.seen.transcript) == (tool in ran), step
