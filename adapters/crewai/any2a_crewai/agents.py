"""An agent's turn, and a crew's."""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from crewai import Agent, Crew, CrewOutput, Process, Task, TaskOutput
from crewai.agents.agent_builder.base_agent import BaseAgent
from crewai.tools import BaseTool
from pydantic import BaseModel

from any2a.adapter import (
    AgentChanged,
    Answer,
    Failed,
    Paused,
    Rejected,
    Turn,
    as_answer,
    json_answer,
)
from any2a_crewai.run import BRACE
from any2a_crewai.scope import Scope
from any2a_crewai.state import Conversation, Session, text_of

Limited = TypeVar("Limited", bound=BaseAgent | Crew)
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


def _unlimited(original: Limited, **changes: object) -> Limited:
    """What to copy. With `max_rpm`, each copy would count for itself, on a thread that stays."""
    return original.model_copy(update={"max_rpm": None, **changes})  # type: ignore[return-value]


def _share_limit(own: BaseAgent, original: BaseAgent) -> None:
    counter = own._rpm_controller = original._rpm_controller
    if counter and counter._shutdown_flag:  # After a run, it would never start a new minute.
        counter._shutdown_flag = False
        counter._reset_request_count()


def _complete(own: BaseAgent, original: BaseAgent, mcp: McpTools) -> None:
    """Give a copy what `copy()` leaves out."""
    own.tools, own.apps = [*(original.tools or ()), *mcp.get(id(original), ())], original.apps
    _share_limit(own, original)


async def run_agent(
    agent: Agent, session: Session, scope: Scope, mcp: McpTools, wanted: type[BaseModel] | None
) -> Answer | Paused:
    own, at = _unlimited(agent).copy(), session.last_input()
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


def members_of(crew: Crew) -> list[BaseAgent]:
    """The crew's agents, and then those that only a task names."""
    named = [task.agent for task in crew.tasks if task.agent is not crew.manager_agent]
    return list({id(agent): agent for agent in (*crew.agents, *named) if agent}.values())


def copy_crew(crew: Crew, mcp: McpTools) -> Crew:
    """`copy()` alone finds a task's agent by its role, and its context by the tasks' texts."""
    members, manager = members_of(crew), crew.manager_agent
    own = _unlimited(
        crew,
        agents=list(map(_unlimited, members)),
        manager_agent=manager and _unlimited(manager),
        tasks=[task.model_copy(update={"context": None}) for task in crew.tasks],
    ).copy()
    if manager and own.manager_agent:
        _share_limit(own.manager_agent, manager)
    pairs = zip((*members, *crew.tasks), (*own.agents, *own.tasks), strict=True)
    copies: dict[int, Any] = {id(original): copied for original, copied in pairs}
    own.agents, own.stream = [copies[id(agent)] for agent in crew.agents], False
    for agent in members:
        _complete(copies[id(agent)], agent, mcp)
    for task, original in zip(own.tasks, crew.tasks, strict=True):
        task.agent, task.tools = copies.get(id(original.agent)), list(original.tools or ())
        if task.tools and crew.process == Process.sequential:  # They stand in for its agent's.
            task.tools += mcp.get(id(original.agent), ())
        task.context = original.context
        if isinstance(original.context, list):  # It may name a task of another crew.
            task.context = [copies.get(id(each), each) for each in original.context]
    # CrewAI would write each caller's prompts and answers to a file, for `crewai replay`.
    own._task_output_handler = _NoLog()  # type: ignore[assignment]
    return own


async def run_crew(
    crew: Crew, session: Session, scope: Scope, mcp: McpTools, required: Sequence[str]
) -> Answer | Paused:
    """`required` are the inputs that the caller must give, unless a callback does."""
    own, turn = copy_crew(crew, mcp), scope.turn
    if turn.resumes and session.shape != crew.key:
        raise AgentChanged
    session.shape = crew.key
    # Where placeholders take the message, the tasks' own prompts hold it.
    is_in_prompt = session.inputs and isinstance(session.messages[-1]["content"], str)
    earlier = session.messages[:-1] if is_in_prompt else session.messages
    runs = []
    for place, task in enumerate(own.tasks):
        if stored := session.outputs.get(place):
            _finish(task, stored)
        conversation = session.tasks.setdefault(place, Conversation())
        run = scope.add_run(task, conversation, earlier=earlier, review_id=f"review-{place}")
        runs.append((task, run))
        if run.review_id in turn.answers:
            run.take_review(turn.answers[run.review_id])
    forms = task.output_pydantic, task.output_json, task.response_model
    guards = task.guardrail, task.guardrails, task.human_input
    callbacks = task.callback, own.task_callback, own.after_kickoff_callbacks
    run.streams = not any((*forms, *guards, *callbacks))

    def check(inputs: dict[str, Any] | None) -> dict[str, Any] | None:
        if missing := set(required).difference(inputs or ()):
            names = ", ".join(sorted(missing.union(session.inputs)))
            raise Rejected(f"Send a JSON object with the fields {names}.")
        return inputs

    own.before_kickoff_callbacks.append(check)
    output = await scope.run(partial(_kickoff, own, session.inputs, scope))
    if isinstance(output, Paused):
        done = [(place, task.output) for place, task in enumerate(own.tasks) if task.output]
        session.outputs = {place: _stored(output) for place, output in done}
        return output
    session.inputs, session.outputs, session.tasks = {}, {}, {}
    if output is None:
        raise Failed("An after_kickoff callback returned nothing. It must return the result.")
    if not isinstance(output, CrewOutput):
        session.say("assistant", str(output))
        return as_answer(output)
    # The last tasks may be conditional ones that did not run.
    task, run = [(task, run) for task, run in runs if task.output][-1]
    answer = _answer(output, task.output_pydantic or task.output_json, run.truncated)
    session.say("assistant", output.raw)
    return answer


def _finish(task: Task, stored: dict[str, Any]) -> None:
    """Have a task give its stored output. CrewAI itself skips nothing after one without any."""
    output = task.output = TaskOutput(**stored)
    if task.output_pydantic and stored["pydantic"] is not None:
        output.pydantic = task.output_pydantic.model_validate(stored["pydantic"])
    vars(task)["execute_sync"] = lambda **_: output


def _kickoff(crew: Crew, inputs: dict[str, Any], scope: Scope) -> object:
    """Not `akickoff`: on its event loop, neither the planner nor a callback can run an agent."""

    def start(task: Task, **options: Any) -> Future[TaskOutput]:
        return threads.submit(copy_context().run, partial(task.execute_sync, **options))

    # These are waited for, as one task's tool may still be running when another pauses.
    with ThreadPoolExecutor(len(crew.tasks), "any2a-crew") as threads:
        for task in crew.tasks:
            vars(task)["execute_async"] = partial(start, task)
        try:
            return crew.kickoff(inputs)
        except BaseException as error:
            scope.end(error)  # The other tasks take no further step.
            raise


def placeholders_of(crew: Crew) -> list[str]:
    return sorted(name for name in crew.fetch_inputs() if name.replace("-", "_").isidentifier())


def crew_inputs(crew: Crew, turn: Turn) -> dict[str, Any]:
    """What fills the crew's placeholders: the caller's JSON object, or their text if one is all."""
    names, given = placeholders_of(crew), fields_in(turn)
    if len(names) == 1 and names[0] not in given:
        return {names[0]: turn.prompt}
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
