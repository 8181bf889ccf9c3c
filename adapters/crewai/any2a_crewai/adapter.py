"""The adapter for CrewAI."""

from collections.abc import Mapping
from typing import Any

from crewai import Agent, Crew, Flow
from crewai.agents.agent_builder.base_agent import BaseAgent
from crewai.tools import BaseTool
from pydantic import BaseModel

from any2a.adapter import (
    IMAGE_TYPES,
    Answer,
    ChatAdapter,
    Emit,
    Paused,
    PerTurn,
    Profile,
    Tool,
    ToolErrors,
    Turn,
    check_tool_errors,
    in_factory,
    in_thread,
    per_turn,
)
from any2a_crewai.agents import (
    copy_crew,
    crew_inputs,
    mcp_tools_of,
    members_of,
    placeholders_of,
    run_agent,
    run_crew,
)
from any2a_crewai.flows import flow_inputs, keep_from_console, run_flow
from any2a_crewai.hooks import keep_hooks_from_console
from any2a_crewai.scope import Scope
from any2a_crewai.state import Session


class CrewAIAdapter(ChatAdapter[Session]):
    """Serves an `Agent` or a `Crew`, or in a `Factory` a `Flow`.

    Args:
        description: For the card. CrewAI has none but an agent's instructions.
        inputs: Makes a crew's or a flow's inputs from the turn that starts it.
        response_format: The model that an agent answers with.
        tool_errors: Whether a tool's exception goes to the model, or fails the task.
    """

    state_format = "crewai/1"

    def __init__(
        self,
        agent: Agent | Crew | Flow[Any],
        *,
        description: str | None = None,
        inputs: PerTurn[Mapping[str, Any]] | None = None,
        response_format: type[BaseModel] | None = None,
        tool_errors: ToolErrors = "model",
    ) -> None:
        self._members: list[BaseAgent]
        match agent:
            case Agent():
                self._members = [agent]
            case Crew():
                self._members = members_of(agent)
            case Flow():
                self._members = []
            case _:
                raise TypeError(
                    f"any2a needs an Agent, a Crew or a Flow, but got {type(agent).__name__}. "
                    "For a @CrewBase class, pass its crew()."
                )
        _check_shareable(agent, self._members)
        if (inputs and isinstance(agent, Agent)) or (
            response_format and not isinstance(agent, Agent)
        ):
            raise TypeError("inputs= is for a Crew or a Flow, and response_format= for an Agent.")
        if isinstance(agent, Crew):
            _check_runnable(agent)
        keep_from_console()
        keep_hooks_from_console()
        self._agent, self._response_format = agent, response_format
        self._description = description
        self._inputs = per_turn("inputs", inputs)
        self._required = (
            placeholders_of(agent) if isinstance(agent, Crew) and inputs is None else []
        )
        self._tool_errors = check_tool_errors(tool_errors)
        self._mcp: dict[int, list[BaseTool]] = {}
        self._for_one_turn = in_factory()

    @classmethod
    def serves(cls, candidate: object) -> bool:
        return isinstance(candidate, Agent | Crew | Flow)

    async def describe(self) -> Profile:
        agent = self._agent
        if isinstance(agent, Flow):
            return Profile(name=agent.name or type(agent).__name__, description=self._description)
        for member in self._members:
            if member.mcps:
                self._mcp[id(member)] = await in_thread(mcp_tools_of, member)
        owners = [*self._members, *(agent.tasks if isinstance(agent, Crew) else ())]
        found = [t for o in owners for t in (*(o.tools or ()), *self._mcp.get(id(o), ()))]
        takes_files = all(_takes_openai_parts(member.llm) for member in self._members)
        return Profile(
            # An agent's goal and backstory are its instructions.
            name=agent.role.strip() if isinstance(agent, Agent) else _given_name(agent),
            description=self._description,
            tools=list({tool.name: Tool(tool.name, tool.description) for tool in found}.values()),
            media_types=(*IMAGE_TYPES, "application/pdf") if takes_files else (),
            url_types=IMAGE_TYPES if takes_files else (),
            resumable=isinstance(agent, Agent),
        )

    def load(self, state: bytes | None) -> Session:
        return Session.load(state)

    async def step(self, history: Session, turn: Turn, emit: Emit) -> Answer | Paused:
        agent, scope = self._agent, Scope(turn, emit, self._tool_errors)
        if isinstance(agent, Agent):
            return await run_agent(agent, history, scope, self._mcp, self._response_format)
        if not turn.resumes:
            if (inputs := await self._inputs(turn)) is None:
                inputs = (
                    crew_inputs(agent, turn)
                    if isinstance(agent, Crew)
                    else flow_inputs(agent, turn)
                )
            history.inputs = dict(inputs)
        if isinstance(agent, Crew):
            return await run_crew(agent, history, scope, self._mcp, self._required)
        return await run_flow(agent, history, scope)

    async def aclose(self) -> None:
        """Stop the threads that count for `max_rpm`, as a `kickoff` of the original would."""
        if self._for_one_turn:
            for each in (self._agent, getattr(self._agent, "manager_agent", None), *self._members):
                if counter := getattr(each, "_rpm_controller", None):
                    counter.stop_rpm_counter()


def _check_shareable(agent: Agent | Crew | Flow[Any], members: list[BaseAgent]) -> None:
    if isinstance(agent, Flow):
        if not in_factory() or hasattr(agent, "any2a_taken"):
            raise TypeError(
                "A Flow holds its state, so callers cannot share it. Serve "
                f"any2a.Factory(lambda: {type(agent).__name__}()), which makes one for each turn."
            )
        vars(agent)["any2a_taken"] = True
        return
    manager = agent.manager_agent if isinstance(agent, Crew) else None
    if any(each and each.memory for each in (agent, manager, *members)) and not in_factory():
        raise TypeError(
            "CrewAI's memory would recall one caller's words for another. Leave it off, or serve "
            "an any2a.Factory that gives each turn.caller_key a memory of its own."
        )


def _check_runnable(crew: Crew) -> None:
    if not crew.tasks:
        raise ValueError("This crew has no tasks. Give it one, or serve its agent.")
    # A key is made from the texts as they were written, which a copy no longer has.
    if any(task.output for task in crew.tasks) and crew.key != copy_crew(crew, {}).key:
        raise ValueError(
            "This crew has run, so every caller would get that run's inputs in its placeholders. "
            "Serve one that has not, and use crew.copy().kickoff() for runs of your own."
        )


def _given_name(crew: Crew) -> str | None:
    return None if crew.name == "crew" else crew.name


def _takes_openai_parts(llm: Any) -> bool:
    is_openai = llm.provider == "openai" and getattr(llm, "api", None) != "responses"
    return bool(is_openai or llm.is_litellm)
