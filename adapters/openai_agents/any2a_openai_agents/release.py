"""Takes a turn's paused helpers out of the SDK's global table, which nothing public reaches.

The SDK would drop an entry when its call is collected, but the entry holds the call, and the turn.
"""

from collections.abc import Iterable
from typing import Any

from agents import agent_tool_state


def calls_of(run: object) -> list[Any]:
    """The function calls in the latest response of a result or a state."""
    response = getattr(run, "_last_processed_response", None)
    return [function.tool_call for function in response.functions] if response else []


def release_helpers(calls: Iterable[Any]) -> None:
    for call in calls:
        for scope, call_id in list(agent_tool_state._agent_tool_run_results_by_obj):
            if call_id == id(call):
                entry = agent_tool_state.consume_agent_tool_run_result(call, scope_id=scope)
                run = agent_tool_state.get_agent_tool_resume_state(entry) or entry
                release_helpers(calls_of(run))
