"""Copies of an agent's parts for one run. Nearly all the private names that the adapter needs.

`clone()` will not do: it gives an agent new tools, and leaves its requirements naming the old ones.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack
from copy import copy
from dis import get_instructions
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

from beeai_framework.agents import AnyAgent, BaseAgent
from beeai_framework.agents.lite import LiteAgent
from beeai_framework.agents.react import ReActAgent
from beeai_framework.agents.requirement import RequirementAgent
from beeai_framework.agents.requirement.prompts import RequirementAgentTaskPrompt
from beeai_framework.agents.requirement.requirements import ask_permission
from beeai_framework.agents.tool_calling import ToolCallingAgent
from beeai_framework.agents.tool_calling.prompts import ToolCallingAgentTaskPrompt
from beeai_framework.backend import ChatModel
from beeai_framework.cache import NullCache
from beeai_framework.context import RunMiddlewareProtocol
from beeai_framework.emitter import Emitter
from beeai_framework.tools import AnyTool, ToolOutput
from beeai_framework.tools.handoff import HandoffTool

KNOWN_AGENTS = (RequirementAgent, LiteAgent, ReActAgent, ToolCallingAgent)

AskHandler = Callable[[AnyTool, dict[str, Any]], Awaitable[bool]]

_AS_SAID = {
    text: text.rstrip().replace("Your task: {{prompt}}", "{{&prompt}}")
    for stock in (RequirementAgentTaskPrompt, ToolCallingAgentTaskPrompt)
    for text in [stock._config.template]
}
"""The stock templates put "Your task:" before a message, but not before those of earlier turns."""


def copy_agent(
    agent: Any,
    own_model: Callable[[ChatModel], ChatModel],
    run_tool: Callable[..., Awaitable[Any]],
    ask: Callable[[AskHandler | None, AnyTool, dict[str, Any]], Awaitable[bool]],
    cleanup: ExitStack,
) -> AnyAgent:
    """`run_tool` gets a tool and the arguments of its `_run`, and `ask` the owner's handler too."""
    tools = {id(tool): _sharing_emitter(tool) for tool in _tools_of(agent)}
    for tool in _tools_of(agent):
        # A cache around `run_tool` would keep pauses and denials as the tool's results.
        vars(tools[id(tool)]).update(_run=partial(run_tool, tool), _cache=NullCache())
    own = _sharing_emitter(agent)
    model = own_model(_model_of(agent))
    if isinstance(agent, ReActAgent):
        own._input = agent._input.model_copy(update={"llm": model, "tools": list(tools.values())})
    else:
        own._llm, own._tools = model, list(tools.values())
    copies = tools | {id(agent): own, id(_model_of(agent)): model}
    for part in list(copies.values()):
        held = "middlewares" if "middlewares" in vars(part) else "_middlewares"
        vars(part)[held] = [_copy_middleware(each, copies, cleanup) for each in part.middlewares]
    if isinstance(agent, RequirementAgent):
        own._requirements = [_copy_requirement(each, copies, ask) for each in agent._requirements]
    if isinstance(agent, RequirementAgent | ToolCallingAgent) and (
        text := _AS_SAID.get(agent._templates.task._config.template)
    ):
        task = copy(agent._templates.task)  # `fork` makes a deep copy, which is slow.
        task._config = task._config.model_copy(update={"template": text})
        own._templates = agent._templates.model_copy(update={"task": task})
    return own  # type: ignore[no-any-return]


def _remap(value: Any, copies: dict[int, Any]) -> Any:
    """New containers, which hold the run's copies in place of their originals."""
    if type(value) in (list, set, tuple):
        return type(value)(_remap(each, copies) for each in value)
    if type(value) is dict:
        return {_remap(key, copies): _remap(item, copies) for key, item in value.items()}
    return copies.get(id(value), value)


def _copy_middleware(middleware: Any, copies: dict[int, Any], cleanup: ExitStack) -> Any:
    """An object serves one run at a time: by custom, `bind` takes its listeners off the last.

    What `bind` empties is the run's. Other containers stay the owner's, such as a log, and what
    the run leaves in the fields goes back to the object, such as a count.
    """
    if not (isinstance(middleware, RunMiddlewareProtocol) and hasattr(middleware, "__dict__")):
        return middleware
    if id(middleware) not in copies:
        own = copies[id(middleware)] = copy(middleware)
        fields, lent = vars(own), {}
        for name, value in fields.items():
            mapped = _remap(value, copies)
            if mapped is not value and mapped != value:  # It holds a part that the run has copied.
                fields[name] = lent[name] = mapped
            elif name in _emptied_by_bind(type(own)):
                fields[name] = mapped
            else:
                lent[name] = value
        cleanup.callback(
            lambda: vars(middleware).update(
                {name: v for name, v in fields.items() if name not in lent or v is not lent[name]}
            )
        )
    return copies[id(middleware)]


@lru_cache
def _emptied_by_bind(kind: type) -> set[object]:
    """The fields on which `bind`, or a function that it has or names, calls `clear` or `pop`."""
    methods = [
        (name, inspect.unwrap(each).__code__)
        for base in kind.__mro__
        for name, each in vars(base).items()
        if inspect.isfunction(each)
    ]
    used = {"bind"}.union(*(code.co_names for name, code in methods if name == "bind"))
    codes = [code for name, code in methods if name in used]
    codes += [inner for code in codes for inner in code.co_consts if inspect.iscode(inner)]
    words = (step.argval for code in codes for step in get_instructions(code))
    return {field for field, method in pairwise(words) if method in ("clear", "pop")}


def _copy_requirement(requirement: Any, copies: dict[int, Any], ask: Callable[..., Any]) -> Any:
    own = _sharing_emitter(requirement)
    vars(own).update(_remap(vars(own), copies))
    if isinstance(own, ask_permission.AskPermissionRequirement):
        reads_console = own._handler is ask_permission._default_handler
        own._handler = partial(ask, None if reads_console else own._handler)
    return own


def _sharing_emitter(original: Any) -> Any:
    """The owner's listeners hear the copy, and it leaves no emitter of its own on the root."""
    own = copy(original)
    vars(own)["emitter"] = original.emitter
    return own


def release_emitters() -> None:
    """The root keeps each child for good, with its creator, and BeeAI adds two in every run.

    It needs them only to be destroyed. A child holds the root too, so its events still arrive.
    """
    Emitter.root()._cleanups.clear()


def _tools_of(agent: Any) -> list[AnyTool]:
    """A ToolCallingAgent leaves its tools out of its meta."""
    return list(agent._tools if isinstance(agent, ToolCallingAgent) else agent.meta.tools)


def _model_of(agent: Any) -> Any:
    return agent._input.llm if isinstance(agent, ReActAgent) else agent._llm


def guards_of(agent: Any) -> list[object]:
    """The middleware of an agent and of its model, and what listens for the model's responses."""
    if not isinstance(agent, KNOWN_AGENTS):
        return list(agent.middlewares)
    model = _model_of(agent)
    listeners = [each for each in model.emitter._listeners if each.raw == "success"]
    return [*agent.middlewares, *model.middlewares, *listeners]


def keeps_steps(agent: AnyAgent) -> bool:
    return getattr(agent, "_save_intermediate_steps", not isinstance(agent, ReActAgent))


def function_behind(tool: AnyTool) -> tuple[Callable[..., Any], bool] | None:
    """The function of a `@tool`, and whether it takes the run's context."""
    if not type(tool).__qualname__.startswith("tool.<locals>."):
        return None
    given = inspect.getclosurevars(type(tool)._run).nonlocals
    return given["fn"], given["with_context"]


async def through_cache(
    tool: AnyTool, arguments: dict[str, Any], options: Any, run: Callable[[], Awaitable[object]]
) -> object:
    """The result from the tool's own cache, which its copy does without, or else from `run`."""
    if not tool.cache.enabled:
        return await run()
    key = tool._generate_key(arguments, options)
    if kept := await tool.cache.get(key):
        return kept
    if isinstance(result := await run(), ToolOutput):
        await tool.cache.set(key, result)
    return result


def agent_behind(tool: AnyTool) -> tuple[BaseAgent[Any], bool] | None:
    """The agent of a `HandoffTool`, and whether it is sent the task."""
    if type(tool) is HandoffTool and isinstance(tool._target, KNOWN_AGENTS):
        return tool._target, tool._propagate_inputs
    return None


def tools_under(agent: AnyAgent) -> Iterator[AnyTool]:
    for tool in _tools_of(agent):
        yield tool
        if behind := agent_behind(tool):
            yield from tools_under(behind[0])
