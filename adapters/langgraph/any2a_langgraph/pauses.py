"""Interrupts and breakpoints as requests, and answers as a resume."""

import re
from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import partial
from operator import itemgetter
from typing import Any, Self

from langchain_core.messages import ToolCall
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import Command, Interrupt, PregelTask, StateSnapshot

from any2a.adapter import (
    DENIED,
    AgentChanged,
    Approval,
    Question,
    Rejected,
    Relay,
    Request,
    Turn,
)
from any2a_langchain.messages import LINK, as_text, converted_arguments
from any2a_langgraph.calls import SEES_CALLS
from any2a_langgraph.gates import gate_digest
from any2a_langgraph.history import messages_of, open_calls
from any2a_langgraph.state import Thread
from any2a_langgraph.structure import Graph, successors, tools_in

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
    """All that a stopped graph waits for, in its subgraphs too.

    A task that has asked nothing stands at a breakpoint, unless a crash has `cut_short` the run.
    """

    def __init__(self, thread: Thread, snapshot: StateSnapshot, *, cut_short: bool) -> None:
        self.checkpoint_id: str = snapshot.config["configurable"].get("checkpoint_id", "")
        self.requests: list[Request] = []
        self.gates: dict[str, str] = {}
        self.has_tasks = bool(snapshot.tasks)
        self._record, self._cut_short = thread.record, cut_short
        self._stopped: list[str] = []
        self._interrupts: dict[str, tuple[set[str], Callable[[_Answers], Any]]] = {}
        self._calls: dict[str, str | None] = {}
        self._nodes: dict[str, str] = {}
        self._read(thread.graph, snapshot)

    @classmethod
    async def of(cls, thread: Thread, *, cut_short: bool = False) -> Self:
        snapshot = await thread.graph.aget_state(thread.latest, subgraphs=True)
        return cls(thread, snapshot, cut_short=cut_short)

    def check_unchanged(self, turn: Turn) -> None:
        """Raise `AgentChanged` unless this is the pause that the turn answers."""
        gates = self._record.gates
        same_requests = turn.recovers or turn.answers.keys() == {each.id for each in self.requests}
        if not same_requests or any(gates.get(id, now) != now for id, now in self.gates.items()):
            raise AgentChanged

    def is_decided(self, answers: _Answers) -> bool:
        """False if a crash left the graph at a breakpoint that nobody has seen."""
        return answers.keys() >= {*self._nodes, *self._calls}

    def resume(self, answers: _Answers) -> Command[Any] | None:
        """The input that resumes the graph. The decisions at breakpoints go into the record."""
        for id, node in self._nodes.items():
            if not answers[id]:
                raise _cannot_go_on(node)
        values = {
            id: value(answers)
            for id, (requests, value) in self._interrupts.items()
            if answers.keys() >= requests
        }
        record = self._record
        record.passed = [*record.passed, *self._stopped]
        record.denied = [*record.denied, *(c for id, c in self._calls.items() if not answers[id])]
        return Command(resume=values) if values else None

    def _read(self, graph: Graph, snapshot: StateSnapshot) -> None:
        calls = open_calls(messages_of(snapshot))
        listed_calls = False
        for task in snapshot.tasks:
            node = graph.nodes[task.name].bound
            if inner := _unfinished_subgraph(node, task):
                self._read(*inner)
            elif task.interrupts:
                self.gates[task.id] = gate_digest(node, {call["name"] for call in calls})
                for interrupt in task.interrupts:
                    self._add_interrupt(interrupt, task.name, graph)
            elif self._is_at_breakpoint(graph, task):
                self._stopped.append(task.id)
                if not (calls and isinstance(node, ToolNode) and SEES_CALLS):
                    self._nodes[task.id] = task.name
                    self.requests.append(Approval(task.name, id=task.id))
                elif not listed_calls:
                    listed_calls = True
                    for index, call in enumerate(calls):
                        self._calls[id := f"{task.id}/{index}"] = call["id"]
                        self.requests.append(Approval(call["name"], _as_run(call, graph), id=id))

    def _is_at_breakpoint(self, graph: Graph, task: PregelTask) -> bool:
        if task.result is not None:
            return False
        if not self._cut_short:
            return True
        return task.id not in self._record.passed and _has_breakpoint(graph, task.name)

    def _add_interrupt(self, interrupt: Interrupt, node: str, graph: Graph) -> None:
        id, value, first = interrupt.id, interrupt.value, len(self.requests)
        given = getattr(interrupt, "response_schema", None)
        schema = given if isinstance(given, dict) else {}
        resume: Callable[[_Answers], Any]
        match value:
            case {"action_requests": list(actions)} if LINK in value:
                self.requests.append(Relay(value[LINK], id=id))
                asks = "questions" in value
                resume = partial(_relayed_answers, id) if asks else partial(_relayed, id, actions)
            case {"action_requests": list(actions), "review_configs": list(reviews)}:
                allowed = {review["action_name"]: review["allowed_decisions"] for review in reviews}
                decisions = [
                    self._add_review(f"{id}/{index}", action, allowed[action["name"]], graph)
                    for index, action in enumerate(actions)
                ]
                resume = lambda answers: {"decisions": [each(answers) for each in decisions]}  # noqa: E731
            case {"type": "tool_approval", "name": str(), "args": dict()}:
                resume = self._add_review(id, value, _allowed_by(schema), graph)
            case {"action_request": {"action": str(), "args": dict()}, "config": dict()} | [
                {"action_request": {"action": str(), "args": dict()}, "config": dict()}
            ]:
                resume = self._add_human_interrupt(id, value)
            case _:
                if schema.get("type") == "boolean":
                    details = value if isinstance(value, Mapping) else {"question": value}
                    self.requests.append(Approval(node, details, id=id))
                else:
                    self.requests.append(Question(as_text(value), schema=schema or None, id=id))
                resume = itemgetter(id) if schema else partial(_bare_answer, id)
        self._interrupts[id] = {request.id for request in self.requests[first:]}, resume

    def _add_review(
        self, id: str, action: Any, allowed: list[str], graph: Graph
    ) -> Callable[[_Answers], Any]:
        """One call that `HumanInTheLoopMiddleware` holds back."""
        if "respond" in allowed and "approve" not in allowed:
            # The person answers in the tool's place, so its arguments are the question.
            arguments = list(action["args"].values())
            text = as_text(arguments[0] if len(arguments) == 1 else action["args"])
            self.requests.append(Question(text, id=id))
            return lambda answers: {"type": "respond", "message": as_text(answers[id])}
        # The stock description only repeats the call.
        reason = action.get("description", "").partition("\n\nTool: ")[0]
        reason = "" if reason == "Tool execution requires approval" else reason
        self.requests.append(Approval(action["name"], _as_run(action, graph), id=id, reason=reason))
        return lambda answers: _decision(answers[id], action["name"], allowed)

    def _add_human_interrupt(self, id: str, value: Any) -> Callable[[_Answers], Any]:
        """A `HumanInterrupt`, alone or in a list, as graphs for Agent Inbox pause with."""
        asked = value[0] if isinstance(value, list) else value
        action, config, about = asked["action_request"], asked["config"], asked.get("description")
        is_question = config.get("allow_respond") and not config.get("allow_accept")
        self.requests.append(
            Question(about or as_text(action["args"] or action["action"]), id=id)
            if is_question
            else Approval(action["action"], action["args"], id=id, reason=about or "")
        )

        def resume(answers: _Answers) -> Any:
            # Data is a response as it stands. The first release took nothing else.
            if isinstance(answer := answers[id], dict | list):
                return answer
            response = _human_response(answer, action, config)
            return [response] if isinstance(value, list) else response

        return resume


def _human_response(answer: object, action: Any, config: Mapping[str, Any]) -> dict[str, Any]:
    choices: list[tuple[str, str, object]] = [("respond", "response", as_text(answer))]
    if answer is True:
        choices = [("accept", "accept", None), ("edit", "edit", action)]
    elif answer is False:
        choices = [("ignore", "ignore", None), ("respond", "response", DENIED)]
    for allowed, kind, arguments in choices:
        if config.get(f"allow_{allowed}"):
            return {"type": kind, "args": arguments}
    raise _cannot_go_on(action["action"])


def _as_run(call: ToolCall, graph: Graph) -> Mapping[str, Any]:
    """The arguments as the tool will get them: converted, and without those it does not take."""
    tools = [tool for tool in tools_in(graph) if tool.name == call["name"]]
    # Of two agents' tools with one name, it is not known which will run.
    if len({tool.description for tool in tools}) != 1:
        return call["args"]
    return converted_arguments(tools[0], call["args"])


def _has_breakpoint(graph: Graph, node: str) -> bool:
    before, after = graph.interrupt_before_nodes, graph.interrupt_after_nodes
    leads = successors(graph)
    return "*" in (*before, *after) or node in before or any(node in leads[each] for each in after)


def _unfinished_subgraph(node: object, task: PregelTask) -> tuple[Graph, StateSnapshot] | None:
    if isinstance(node, Pregel) and isinstance(task.state, StateSnapshot) and task.state.tasks:
        return node, task.state
    return None


def _bare_answer(id: str, answers: _Answers) -> Any:
    answer = answers[id]
    return Refusal(answer) if isinstance(answer, str) and _STARTS_WITH_NO.match(answer) else answer


def _decision(approved: bool, tool: str, allowed: list[str]) -> dict[str, Any]:
    # LangGraph would store a decision that is not allowed, and fail on it from then on.
    for kind in ["approve"] if approved else ["reject", "respond"]:
        if kind in allowed:
            return {"type": kind} if approved else {"type": kind, "message": DENIED}
    raise _cannot_go_on(tool)


def _relayed_answers(id: str, answers: _Answers) -> dict[str, Any]:
    return {"answers": answers[id]}


def _relayed(id: str, actions: list[Any], answers: _Answers) -> dict[str, Any]:
    kinds = ("approve" if answers[id][action["id"]] else "reject" for action in actions)
    return {"decisions": [{"type": kind} for kind in kinds]}


def _allowed_by(schema: Mapping[str, Any]) -> list[str]:
    """The decisions that a per-call review allows, which only its schema tells."""
    if "discriminator" in schema:
        return list(schema["discriminator"]["mapping"])
    return [schema["properties"]["type"]["const"]] if schema else ["approve", "reject"]


def _cannot_go_on(name: str) -> Rejected:
    return Rejected(f"{name} did not run, and the agent cannot go on without it.")
