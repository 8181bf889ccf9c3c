"""An agent's turn, and a crew's."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from typing import Any

from crewai import Agent, Crew, TaskOutput
from crewai.agents.agent_builder.base_agent import BaseAgent
from crewai.tools import BaseTool
from pydantic import BaseModel

from any2a.adapter import AgentChanged, Answer, Paused, Rejected, Turn, json_answer
from any2a_crewai.run import BRACE
from any2a_crewai.scope import Scope
from any2a_crewai.state import Conversation, Session, text_of

McpTools = Mapping[int, Sequence[BaseTool]]
"""By each agent's `id`."""


def mcp_tools_of(agent: BaseAgent) -> list[BaseTool]:
    """Each connects for itself. CrewAI's names hold the server's command line, so they are cut."""
    found = agent.copy().get_mcp_tools(agent.mcps) if agent.mcps else []
    taken = {tool.name for tool in agent.tools or ()}
    for tool in found:
        name = tool.original_tool_name  # type: ignore[attr-defined]
        tool.name = name if name not in taken else f"{name}_{len(taken)}"
        taken.add(tool.name)
    return found


def _complete(own: BaseAgent, original: BaseAgent, mcp: McpTools) -> None:
    """Give a copy what `copy()` leaves out."""
    own.tools, own.apps = [*(original.tools or ()), *mcp.get(id(original), ())], original.apps


async def run_agent(
    agent: Agent, session: Session, scope: Scope, mcp: McpTools, wanted: type[BaseModel] | None
) -> Answer | Paused:
    own, at = agent.copy(), session.last_input()
    _complete(own, agent, mcp)
    said, streams = session.messages[at], not (wanted or agent.guardrail)
    run = scope.add_run(
        own, session, earlier=session.messages[:at], said=said, start=at + 1, streams=streams
    )
    text = text_of(said).replace("{", BRACE)
    output: Any = await scope.run(lambda: own.kickoff(text, response_format=wanted))
    if isinstance(output, Paused):
        return output
    run.end_round()  # A tool's result may be the answer.
    answer = _answer(output, wanted, run.truncated)
    session.say("assistant", output.raw)
    return answer


async def run_crew(crew: Crew, session: Session, scope: Scope, mcp: McpTools) -> Answer | Paused:
    own, turn = crew.copy(), scope.turn
    own.stream = False
    # CrewAI would write each caller's prompts and answers to a file, for `crewai replay`.
    own._task_output_handler = _NoLog()  # type: ignore[assignment]
    for copied, agent in zip(own.agents, crew.agents, strict=True):
        _complete(copied, agent, mcp)
    if turn.resumes:
        if session.shape != crew.key:
            raise AgentChanged
        own.checkpoint_kickoff_event_id = turn.task_id  # With this, it skips what has an output.
    session.shape = crew.key
    # Where placeholders take the message, the tasks' own prompts hold it.
    is_in_prompt = session.inputs and isinstance(session.messages[-1]["content"], str)
    earlier = session.messages[:-1] if is_in_prompt else session.messages
    for place, task in enumerate(own.tasks):
        if stored := session.outputs.get(place):
            task.output = TaskOutput(**stored)
            if task.output_pydantic:
                task.output.pydantic = task.output_pydantic.model_validate(stored["pydantic"])
        conversation = session.tasks.setdefault(place, Conversation())
        run = scope.add_run(task, conversation, earlier=earlier, review_id=f"review-{place}")
        if run.review_id in turn.answers:
            run.take_review(turn.answers[run.review_id])
    wanted = task.output_pydantic or task.output_json
    checks = task.guardrail, task.guardrails, task.human_input, own.after_kickoff_callbacks
    run.streams = not (wanted or any(checks))

    output = await scope.run(lambda: asyncio.run(own.akickoff(session.inputs)))
    if isinstance(output, Paused):
        done = [(place, task.output) for place, task in enumerate(own.tasks) if task.output]
        session.outputs = {place: _stored(output) for place, output in done}
        return output
    session.inputs, session.outputs, session.tasks = {}, {}, {}
    answer = _answer(output, wanted, run.truncated)
    session.say("assistant", output.raw)  # type: ignore[union-attr]
    return answer


def crew_inputs(crew: Crew, turn: Turn) -> dict[str, Any]:
    """What fills the crew's placeholders: the caller's JSON object, or their text if one is all."""
    names = sorted(name for name in crew.fetch_inputs() if name.replace("-", "_").isidentifier())
    given = fields_in(turn)
    if len(names) == 1 and names[0] not in given:
        return {names[0]: turn.prompt}
    missing = [name for name in names if name not in given]
    if missing and not crew.before_kickoff_callbacks:
        raise Rejected(f"Send a JSON object with the fields {', '.join(names)}.")
    return {name: given[name] for name in names if name in given}


def fields_in(turn: Turn) -> dict[str, Any]:
    try:
        value = turn.data[0] if turn.data else json.loads(turn.text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _stored(output: TaskOutput) -> dict[str, Any]:
    return output.model_dump(mode="json", exclude={"messages"}, serialize_as_any=True)


def _answer(output: Any, wanted: type[BaseModel] | None, truncated: bool) -> Answer:
    if (data := output.pydantic or getattr(output, "json_dict", None)) is not None:
        return Answer(data=data)
    return json_answer(output.raw, wanted) if wanted else Answer(output.raw, truncated=truncated)


class _NoLog:
    def reset(self) -> None:
        pass

    def update(self, *_: object) -> None:
        pass
