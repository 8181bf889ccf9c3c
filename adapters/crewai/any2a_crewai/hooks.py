"""A hook's `request_human_input`, which would read the server's standard input."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from crewai.hooks import LLMCallHookContext, ToolCallHookContext

from any2a.adapter import Failed
from any2a_crewai.scope import current_scope


@cache
def keep_hooks_from_console() -> None:
    """It has no provider to replace, so it is wrapped. Outside a served turn it works as before."""
    for context in (LLMCallHookContext, ToolCallHookContext):
        context.request_human_input = _unless_served(context.request_human_input)  # type: ignore[method-assign]


def _unless_served(ask: Callable[..., str]) -> Callable[..., str]:
    @wraps(ask)
    def guarded(*arguments: Any, **options: Any) -> str:
        if not (scope := current_scope.get()):
            return ask(*arguments, **options)
        # CrewAI ignores any other exception of a hook, such as an EOFError, and runs the tool.
        raise scope.end(
            Failed(
                "A hook's request_human_input() cannot wait for a caller. Put requires_approval "
                "on the tool instead."
            )
        )

    return guarded
