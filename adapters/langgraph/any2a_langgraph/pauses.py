"""Interrupts and breakpoints as requests, answers as a resume, and closing what was left open."""

import re
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum
from functools import partial
from operator import itemgetter
from typing import Any, Self

from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langgraph.channels import LastValue
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import Command, Interrupt, PregelTask, StateSnapshot
from pydantic_core import to_json

from any2a.adapter import DENIED, Approval, Question, Rejected, Relay, Request
from any2a_langgraph.calls import Graph, unanswered
from any2a_langgraph.remote import LINK
from any2a_langgraph.state import Thread

_Answers = Mapping[str, Any]


_STARTS_WITH_NO = re.compile(r"\s*(n|no|no thanks|deny|denied|reject)\s*($|[,.!。])", re.IGNORECASE)


class Refusal(StrEnum):
    """A typed no: the same text, but false, so that `if interrupt("Send it?"):` does not go ahead.

    An enum, because a checkpoint restores one by its name. So never move or rename it.
    """

    NO = "no"

    @classmethod
    def _missing_(cls, value: object) -> Self:
        member = str.__new__(cls, value)
        member._name_, member._value_ = "NO", str(value)
        return member

    def __bool__(self) -> bool:
        return False


class Pause:
    """All that a stopped graph waits for, in its subgraphs too."""

    def __init__(self, graph: Graph, snapshot: StateSnapshot) -> None:
        self.checkpoint_id: str = snapshot.config["configurable"]["checkpoint_id"]
        self.requests: list[Request] = []
        self._interrupts: dict[str, Callable[[_Answers], Any]] = {}
        self._calls: dict[str, str | None] = {}
        self._nodes: dict[str, str] = {}
        self._read(graph, snapshot)

    @classmethod
    async def of(cls, thread: Thread) -> Self:
        return cls(thread.graph, await thread.graph.aget_state(thread.latest, subgraphs=True))

    def resume(self, answers: _Answers) -> tuple[Command[Any] | None, set[str | None]]:
        """The input that resumes the graph, and the ids of the calls that must not run."""
        for id, node in self._nodes.items():
            if not answers[id]:
                raise _cannot_go_on(node)
        values = {id: value(answers) for id, value in self._interrupts.items()}
        denied = {call_id for id, call_id in self._calls.items() if not answers[id]}
        return Command(resume=values) if values else None, denied

    def _read(self, graph: Graph, snapshot: StateSnapshot) -> None:
        calls = _open_calls(_messages(snapshot))
        listed_calls = False
        for task in snapshot.tasks:
            if inner := _unfinished_subgraph(graph, task):
                self._read(*inner)
            elif task.interrupts:
                for interrupt in task.interrupts:
                    self._add_interrupt(interrupt, task.name)
            elif task.result is not None:
                continue
            # What is left stands at a breakpoint.
            elif not (calls and isinstance(graph.nodes[task.name].bound, ToolNode)):
                self._nodes[task.id] = task.name
                self.requests.append(Approval(task.name, id=task.id))
            elif not listed_calls:
                listed_calls = True
                for index, call in enumerate(calls):
                    self._calls[id := f"{task.id}/{index}"] = call["id"]
                    self.requests.append(Approval(call["name"], call["args"], id=id))

    def _add_interrupt(self, interrupt: Interrupt[Any], node: str) -> None:
        id, value = interrupt.id, interrupt.value
        schema = interrupt.response_schema if isinstance(interrupt.response_schema, dict) else {}
        resume: Callable[[_Answers], Any]
        match value:
            case {"action_requests": list(actions)} if LINK in value:
                self.requests.append(Relay(value[LINK], id=id))
                resume = partial(_relayed_decisions, id, actions)
            case {"action_requests": list(actions), "review_configs": list(reviews)}:
                allowed = {review["action_name"]: review["allowed_decisions"] for review in reviews}
                decisions = [
                    self._add_review(f"{id}/{index}", action, allowed[action["name"]])
                    for index, action in enumerate(actions)
                ]
                resume = lambda answers: {"decisions": [each(answers) for each in decisions]}  # noqa: E731
            case {"type": "tool_approval", "name": str(), "args": dict()}:
                resume = self._add_review(id, value, _allowed_by(schema))
            case _:
                if schema.get("type") == "boolean":
                    details = value if isinstance(value, Mapping) else {"question": value}
                    self.requests.append(Approval(node, details, id=id))
                else:
                    self.requests.append(Question(_as_text(value), schema=schema or None, id=id))
                resume = itemgetter(id) if schema else partial(_bare_answer, id)
        self._interrupts[id] = resume

    def _add_review(
        self, id: str, action: Mapping[str, Any], allowed: list[str]
    ) -> Callable[[_Answers], Any]:
        """One call that `HumanInTheLoopMiddleware` holds back."""
        if "respond" in allowed and "approve" not in allowed:
            # The person answers in the tool's place, so its arguments are the question.
            arguments = list(action["args"].values())
            text = _as_text(arguments[0] if len(arguments) == 1 else action["args"])
            self.requests.append(Question(text, id=id))
            return lambda answers: {"type": "respond", "message": _as_text(answers[id])}
        self.requests.append(Approval(action["name"], action["args"], id=id))
        return lambda answers: _decision(answers[id], action["name"], allowed)


def _bare_answer(id: str, answers: _Answers) -> Any:
    answer = answers[id]
    return Refusal(answer) if isinstance(answer, str) and _STARTS_WITH_NO.match(answer) else answer


def _decision(approved: bool, tool: str, allowed: list[str]) -> dict[str, Any]:
    # LangGraph would store a decision that is not allowed, and fail on it from then on.
    for kind in ["approve"] if approved else ["reject", "respond"]:
        if kind in allowed:
            return {"type": kind} if approved else {"type": kind, "message": DENIED}
    raise _cannot_go_on(tool)


def _relayed_decisions(id: str, actions: list[Any], answers: _Answers) -> dict[str, Any]:
    kinds = ("approve" if answers[id][action["id"]] else "reject" for action in actions)
    return {"decisions": [{"type": kind} for kind in kinds]}


def _allowed_by(schema: Mapping[str, Any]) -> list[str]:
    """The decisions that a per-call review allows, which only its schema tells."""
    if "discriminator" in schema:
        return list(schema["discriminator"]["mapping"])
    return [schema["properties"]["type"]["const"]] if schema else ["approve", "reject"]


def _cannot_go_on(name: str) -> Rejected:
    return Rejected(f"{name} did not run, and the agent cannot go on without it.")


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value, fallback=str).decode()


async def reopen(thread: Thread, graph_input: Any, note: str) -> Any:
    """New input, led by what the history needs to be whole: a result for every open call."""
    channel = thread.graph.channels.get("messages")
    replaces = isinstance(channel, LastValue)  # With no reducer, input replaces the history.
    if channel is None or thread.previous is None or (thread.finished and not replaces):
        return graph_input
    snapshot = await thread.graph.aget_state(thread.previous, subgraphs=True)
    history = await _closed_history(thread, snapshot, note)
    lead = history if replaces else history[len(_messages(snapshot)) :]
    if not lead or not isinstance(graph_input, Mapping):
        return graph_input
    new = graph_input.get("messages", [])
    return {**graph_input, "messages": [*lead, *(new if isinstance(new, list) else [new])]}


async def _closed_history(thread: Thread, snapshot: StateSnapshot, note: str) -> list[Any]:
    # New input discards unfinished tasks, and with them the results that they already have.
    history = list(_messages(snapshot))
    for task in snapshot.tasks:
        if isinstance(task.state, StateSnapshot) and task.state.tasks:
            known = {getattr(message, "id", None) for message in history}
            messages = await _closed_history(thread, task.state, note)
            new = [m for m in messages if getattr(m, "id", None) not in known]
            # Not those of a subgraph that has a history of its own, or that a tool runs.
            if len(new) < len(messages) and not _open_calls(history):
                history += new
    if calls := _open_calls(history):
        saved = await thread.saver.aget_tuple(snapshot.config)
        written = [value for _, _, value in saved.pending_writes or ()] if saved else []
        results = {result.tool_call_id: result for result in _tool_results(written)}
        history += [results.get(call["id"] or "") or unanswered(call, note) for call in calls]
    return history


def _tool_results(written: Any) -> Iterator[ToolMessage]:
    match written:
        case ToolMessage():
            yield written
        case list(values) | Command(update={"messages": values}):
            for value in values:
                yield from _tool_results(value)


def _unfinished_subgraph(graph: Graph, task: PregelTask) -> tuple[Graph, StateSnapshot] | None:
    node = graph.nodes[task.name].bound
    if isinstance(node, Pregel) and isinstance(task.state, StateSnapshot) and task.state.tasks:
        return node, task.state
    return None


def _messages(snapshot: StateSnapshot) -> list[Any]:
    match snapshot.values:
        case {"messages": list(messages)}:
            return messages
    return []


def _open_calls(messages: list[Any]) -> list[ToolCall]:
    answered = set()
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return [call for call in message.tool_calls if call["id"] not in answered]
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
    return []
