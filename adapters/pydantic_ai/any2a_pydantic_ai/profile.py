"""What an agent is made of, and what its card says."""

import inspect
import logging
from collections.abc import Iterator
from contextlib import AsyncExitStack
from typing import Any

from pydantic_ai import (
    AbstractToolset,
    CombinedToolset,
    FilteredToolset,
    FunctionToolset,
    PrefixedToolset,
    RenamedToolset,
    RunContext,
    RunUsage,
    WrapperToolset,
)
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.test import TestModel

from any2a.adapter import Profile, Tool

logger = logging.getLogger("any2a")

# The model classes of some other providers download a URL in this process.
_TAKE_IMAGE_URLS = {"anthropic", "azure", "openai"}


async def describe(agent: AbstractAgent[Any, Any]) -> Profile:
    model = agent.model
    while isinstance(model, FallbackModel):
        model = model.models[0]
    media_types = _media_types(model.profile if isinstance(model, Model) else {})
    takes_urls = (
        model is agent.model and isinstance(model, Model) and model.system in _TAKE_IMAGE_URLS
    )
    return Profile(
        name=agent.name,
        description=agent.description,
        tools=[
            *await _tools(CombinedToolset(agent.toolsets)),
            *_delegates_tools(agent, [agent]),
        ],
        media_types=media_types,
        resumable=True,
        url_types=[type for type in media_types if takes_urls and type.startswith("image/")],
    )


def _media_types(abilities: Any) -> list[str]:
    kinds = [
        ("supports_image_input", "supported_image_media_types", "image/*"),
        ("supports_audio_file_input", "supported_audio_media_types", "audio/*"),
        ("supports_video_input", "supported_video_media_types", "video/*"),
        ("supports_document_input", "supported_document_media_types", "application/pdf"),
    ]
    return [
        media_type
        for supports, supported, default in kinds
        if abilities.get(supports, True)
        for media_type in sorted(abilities.get(supported, [default]))
        # Text is the core's to decode, or to refuse with the cure.
        if not media_type.startswith("text/")
    ]


async def _tools(toolset: AbstractToolset[Any]) -> list[Tool]:
    """The tools, under the names that the model calls them by."""
    match toolset:
        case FunctionToolset(tools=tools):
            return [Tool(name, tool.description or "") for name, tool in tools.items()]
        case CombinedToolset(toolsets=toolsets):
            return [tool for inner in toolsets for tool in await _tools(inner)]
        case PrefixedToolset(wrapped=inner, prefix=prefix):
            return [Tool(f"{prefix}_{t.name}", t.description) for t in await _tools(inner)]
        case RenamedToolset(wrapped=inner, name_map=name_map):
            renamed = {old: new for new, old in name_map.items()}
            return [Tool(renamed.get(t.name, t.name), t.description) for t in await _tools(inner)]
        case WrapperToolset(wrapped=inner) if not isinstance(toolset, FilteredToolset):
            return await _tools(inner)
    return await _offered_to_anyone(toolset)


def _delegates_tools(agent: AbstractAgent[Any, Any], seen: list[object]) -> Iterator[Tool]:
    """The functions of the agents that this one's functions name, at any depth."""
    for tool in _function_tools(agent):
        try:
            names = inspect.getclosurevars(inspect.unwrap(tool.function))
        except (TypeError, ValueError):  # It is no plain function, or names a variable not yet set.
            continue
        for named in (*names.nonlocals.values(), *names.globals.values()):
            if isinstance(named, AbstractAgent) and not any(named is each for each in seen):
                seen.append(named)
                yield from (Tool(t.name, t.description or "") for t in _function_tools(named))
                yield from _delegates_tools(named, seen)


def _function_tools(agent: AbstractAgent[Any, Any]) -> list[Any]:
    plain = (toolset for toolset in agent.toolsets if isinstance(toolset, FunctionToolset))
    return [tool for toolset in plain for tool in toolset.tools.values()]


async def _offered_to_anyone(toolset: AbstractToolset[Any]) -> list[Tool]:
    """Ask a toolset that works out its tools, such as an MCP server, with no caller or deps."""
    async with AsyncExitStack() as stack:
        try:
            await stack.enter_async_context(toolset)
        except Exception as error:
            raise RuntimeError(
                f"Cannot connect to {toolset.label}: {error}. Check its command or its URL."
            ) from error
        try:
            nobody = RunContext(deps=None, model=TestModel(), usage=RunUsage())
            tools = await toolset.get_tools(nobody)
        except Exception as error:
            logger.warning("The card leaves out %s, which needs a run: %r", toolset.label, error)
            return []
    return [Tool(name, tool.tool_def.description or "") for name, tool in tools.items()]
