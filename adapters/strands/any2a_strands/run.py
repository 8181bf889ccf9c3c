"""One turn of an agent, or of a graph or a swarm."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, contextmanager
from copy import deepcopy
from typing import Any

from strands import Agent
from strands.agent import AgentResult
from strands.hooks import BeforeMultiAgentInvocationEvent, HookOrder
from strands.multiagent import Status, Swarm
from strands.multiagent.graph import Graph
from strands.types.exceptions import EventLoopException, MaxTokensReachedException

from any2a.adapter import (
    INTERRUPTED,
    AgentChanged,
    Answer,
    Delta,
    Failed,
    Paused,
    Progress,
    unwrap,
)
from any2a_strands.content import text_of
from any2a_strands.copies import has_output_model, may_change_its_text, own
from any2a_strands.history import NO_PAUSE, ROOT
from any2a_strands.pauses import paused, responses
from any2a_strands.watch import Run, Watcher


async def run_agent(agent: Agent, run: Run, state: dict[str, Any]) -> Answer | Paused:
    turn, history = run.turn, run.history
    streams = turn.streamed and not (has_output_model(agent) or may_change_its_text(agent))
    if turn.recovers:
        # A handover comes between noting a call and starting it.
        history.root.started = [id for id in history.root.started if id in turn.interrupted]
        for path, thread in history.threads.items():
            if path != ROOT and history.root.started:
                thread.close(INTERRUPTED)
        history.root.recover()
    watcher = Watcher(agent, run, ROOT, remembers=True)
    if turn.resumes or turn.recovers:
        pause = history.root.snapshot.get("interrupt_state", {})
        waiting = pause.get("interrupts", {})
        prompt = responses(turn, run.yes, list(waiting)) if pause.get("activated") else None
    else:
        prompt = agent.messages.pop()["content"]
    try:
        with _tool_errors_first(run):
            if type(agent).invoke_async is Agent.invoke_async:
                events = agent.stream_async(prompt, invocation_state=state)
                result: AgentResult = await _follow(events, run, streams=streams)
            else:  # A stream would go past what the subclass does to the prompt and the result.
                result = await agent.invoke_async(_plain(prompt), invocation_state=state)
    except MaxTokensReachedException:
        return Answer(text_of(agent.messages[-1]["content"]), truncated=True)
    finally:
        run.save()
    return paused(result.interrupts) if result.interrupts else _answer(result, watcher.truncated)


def _plain(prompt: Any) -> Any:
    match prompt:
        case [{"text": str(text)}]:
            return text
    return prompt


async def run_team(team: Graph | Swarm, run: Run, state: dict[str, Any]) -> Answer | Paused:
    history = run.history
    teams = dict(_watch_members(team, run, ROOT))
    stored, history.paused_teams = history.paused_teams, {}
    for path, saved in stored.items():
        nodes = teams[path].nodes if path in teams else {}
        if not {*saved["next_nodes_to_execute"], *saved.get("interrupted_nodes", ())} <= {*nodes}:
            raise AgentChanged
        teams[path].deserialize_state(saved)
    for each in () if run.turn.resumes else teams.values():
        if each.session_manager:
            each.add_hook(_start_anew, BeforeMultiAgentInvocationEvent, order=HookOrder.SDK_LAST)
    task = responses(run.turn, run.yes) if run.turn.resumes else _task(history.root.messages)
    try:
        with _tool_errors_first(run):
            result = await _follow(team.stream_async(task, state), run, streams=False)
    finally:
        run.save()
    if result.status is Status.INTERRUPTED:
        states = {path: each.serialize_state() for path, each in teams.items()}
        history.paused_teams = {p: s for p, s in states.items() if s["status"] == "interrupted"}
        return paused(result.interrupts)
    answer = _team_answer(team, result)
    said = answer.text or (answer.data.model_dump_json() if answer.data else "")
    history.root.messages.append({"role": "assistant", "content": [{"text": said}]})
    return answer


def _start_anew(event: Any) -> None:
    """A team would go on with the unfinished task from its session, and ignore the new one."""
    if event.source.state.task:
        event.source.deserialize_state({"_internal_state": deepcopy(NO_PAUSE)})


def _watch_members(team: Any, run: Run, path: str) -> Iterator[tuple[str, Any]]:
    """Give the team agents of this turn's own. Yields it, and the teams within it."""
    yield path, team
    for name, node in team.nodes.items():
        if isinstance(node.executor, Agent):
            node.executor = own(node.executor)
            Watcher(node.executor, run, f"{path}/{name}", remembers=False)
        elif isinstance(node.executor, Graph | Swarm):
            yield from _watch_members(node.executor, run, f"{path}/{name}")


def _task(messages: list[Any]) -> Any:
    """A team keeps no conversation, so its task begins with what was said before."""
    *earlier, last = messages
    blocks = last["content"]
    if earlier:
        lines = "\n".join(f"{each['role']}: {text_of(each['content'])}" for each in earlier)
        blocks = [{"text": f"The conversation so far:\n{lines}\n\nThe new message:\n"}, *blocks]
    return text_of(blocks) if all("text" in block for block in blocks) else blocks


async def _follow(events: AsyncIterator[Any], run: Run, *, streams: bool) -> Any:
    result = None
    async with aclosing(events):  # type: ignore[type-var]
        async for event in events:
            if streams and isinstance(text := event.get("data"), str):
                run.emit(Delta(text))
            elif event.get("type") == "multiagent_node_start":
                run.emit(Progress(f"Asking {event['node_id']}"))
            result = event.get("result", result)
    return result


@contextmanager
def _tool_errors_first(run: Run) -> Iterator[None]:
    """Raise a tool's error that ends the turn, or else the one that Strands has wrapped."""
    try:
        yield
    except Exception as error:
        cause = run.error or unwrap(error, lambda outer: isinstance(outer, EventLoopException))
        raise cause from cause.__cause__
    if run.error:
        raise run.error


def _answer(result: AgentResult, truncated: bool = False) -> Answer:
    if result.structured_output is not None:
        return Answer(data=result.structured_output)
    blocks = result.message["content"]
    # The message of a run that was stopped early is what the model said before its calls.
    stopped = result.stop_reason.startswith("limit_") or any("toolUse" in b for b in blocks)
    if stopped or result.stop_reason == "checkpoint":
        raise Failed(f"The agent stopped before it had an answer ({result.stop_reason}).")
    return Answer(text_of(blocks), truncated=truncated)


def _team_answer(team: Any, result: Any) -> Answer:
    """A swarm's last agent's answer, or those of the nodes where a graph ended."""
    if isinstance(result, AgentResult):
        return _answer(result)
    for node in result.results.values() if result.status is not Status.COMPLETED else ():
        if isinstance(error := node.result, Exception):
            raise unwrap(error, lambda outer: isinstance(outer, EventLoopException))
    if result.status is not Status.COMPLETED or not result.results:
        raise Failed("The agents stopped at a limit, or before they had an answer.")
    if not isinstance(team, Graph | Swarm):  # A node of the owner's own kind.
        return _team_answer(None, [*result.results.values()][-1].result)
    ran = result.node_history if isinstance(team, Swarm) else result.execution_order
    last = [ran[-1]]
    if isinstance(team, Graph):
        # Parallel branches end in any order, so their answers go by name.
        fed = {edge.from_node for edge in team.edges if edge.to_node in ran}
        last = sorted({*ran} - fed, key=lambda node: node.node_id) or last
    answers = [_team_answer(n.executor, result.results[n.node_id].result) for n in last]
    return answers[0] if len(answers) == 1 else Answer("\n\n".join(a.text for a in answers))
