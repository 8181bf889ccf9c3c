"""Whether anything of the agent's can still change the model's text, or hold it back.

Also whether it can change the history.
"""

import logging
from collections.abc import Iterator
from functools import cache, lru_cache
from operator import attrgetter
from types import UnionType
from typing import Any, Union, get_args, get_origin

from pydantic_ai.agent import AbstractAgent, WrapperAgent
from pydantic_ai.capabilities import (
    AbstractCapability,
    Hooks,
    ModelFallback,
    ProcessHistory,
    RetryOnModelErrors,
    WrapperCapability,
)
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.wrapper import WrapperModel

logger = logging.getLogger("any2a")

_HOOKS_AFTER_THE_TEXT = (
    "after_model_request",
    "wrap_model_request",
    "get_wrapper_model",
    "before_node_run",
    "after_node_run",
    "wrap_node_run",
    "before_output_validate",
    "after_output_validate",
    "wrap_output_validate",
    "before_output_process",
    "after_output_process",
    "wrap_output_process",
    "after_run",
    "wrap_run",
)


def may_stream(agent: AbstractAgent[Any, Any]) -> bool:
    """Whether the model's text is the answer as it stands, dynamic capabilities aside."""
    inner = agent
    while True:
        if _overrides(type(inner), ("run", "iter")):
            return False
        if not isinstance(inner, WrapperAgent):
            break
        inner = inner.wrapped
    return (
        str in choices(agent.output_type)
        and not has_validators(agent)
        and streams(agent.model)
        and not _holds_a_guard(agent.root_capability)
    )


def has_validators(agent: AbstractAgent[Any, Any]) -> bool:
    while isinstance(agent, WrapperAgent):
        agent = agent.wrapped
    return bool(_private(agent, "_output_validators", otherwise=True))


def may_change_text(capability: AbstractCapability[Any]) -> bool:
    if _overrides(type(capability), _HOOKS_AFTER_THE_TEXT):
        return True
    if isinstance(capability, WrapperCapability):
        return _holds_a_guard(capability.wrapped)
    if isinstance(capability, ModelFallback | RetryOnModelErrors):
        return _judges_responses(capability)
    if isinstance(capability, Hooks):
        registered = _private(capability, "_registry", otherwise=_HOOKS_AFTER_THE_TEXT)
        return any(hook in registered for hook in _HOOKS_AFTER_THE_TEXT)
    return False


def may_edit_history(capability: AbstractCapability[Any]) -> bool:
    """Whether the owner's code gets the earlier messages, which it can change in place."""
    hooks = ("before_model_request", "prepare_model_request", "wrap_model_request")
    leaves = _leaves(capability)
    return any(isinstance(c, ProcessHistory | Hooks) or _overrides(type(c), hooks) for c in leaves)


def _holds_a_guard(capability: AbstractCapability[Any]) -> bool:
    return any(map(may_change_text, _leaves(capability)))


def _leaves(capability: AbstractCapability[Any]) -> list[AbstractCapability[Any]]:
    leaves: list[AbstractCapability[Any]] = []
    capability.apply(leaves.append)
    return leaves


def _judges_responses(owner: object) -> bool:
    """Whether a fallback or a retry can discard a response, which most do only unstreamed."""
    judges = ("response_handlers", "content_filter", "output_token_limit")
    return any(_private(owner, f"_predicates.{judge}", otherwise=True) for judge in judges)


def choices(declared: Any) -> Iterator[Any]:
    """The members of a union, or of a list of types."""
    if get_origin(declared) in (Union, UnionType):
        declared = get_args(declared)
    if isinstance(declared, list | tuple):
        for choice in declared:
            yield from choices(choice)
    else:
        yield declared


def streams(model: object) -> bool:
    """A stream would go past a `request` of the owner's that has no `request_stream` beside it."""
    if not isinstance(model, Model):
        return True
    classes = (vars(cls) for cls in type(model).__mro__)
    if "request_stream" not in next(c for c in classes if "request" in c or "request_stream" in c):
        return False
    match model:
        case FallbackModel():
            return not _judges_responses(model) and all(map(streams, model.models))
        case WrapperModel():
            return streams(model.wrapped)
        case FunctionModel():
            return model.stream_function is not None
    return True


@lru_cache(maxsize=256)
def _overrides(cls: type, methods: tuple[str, ...]) -> bool:
    """Whether code from outside Pydantic AI defines one of these methods."""
    foreign = (c for c in cls.__mro__ if c.__module__.partition(".")[0] != "pydantic_ai")
    return any(not vars(each).keys().isdisjoint(methods) for each in foreign)


def _private(owner: object, path: str, *, otherwise: object) -> Any:
    """Nothing public lists an agent's guards. If a name has gone, assume that there is one."""
    try:
        return attrgetter(path)(owner)
    except AttributeError:
        _warn_once(f"{type(owner).__name__}.{path}")
        return otherwise


@cache
def _warn_once(name: str) -> None:
    logger.warning(
        "This Pydantic AI has no %s, so any2a cannot tell whether the agent guards its text, and "
        "sends each answer whole. To stream it, upgrade any2a.",
        name,
    )
