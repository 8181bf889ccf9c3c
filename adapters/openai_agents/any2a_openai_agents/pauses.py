"""The SDK's approvals as requests, and going on from a pause or a checkpoint."""

from contextlib import suppress
from typing import Any

from agents import RunContextWrapper, RunState, ToolApprovalItem, UserError
from agents.function_schema import function_schema
from agents.result import RunResult, RunResultStreaming
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from any2a.adapter import DENIED, INTERRUPTED, NO_RESULT, AgentChanged, Approval
from any2a_openai_agents.history import PausedRun, parse_arguments
from any2a_openai_agents.hooks import Recorder
from any2a_openai_agents.remote import resume_remote
from any2a_openai_agents.team import function_tools

_NOT_STARTED = "This call did not run, as the server restarted. Call it again if it is needed."


def pause(
    recorder: Recorder, result: RunResult | RunResultStreaming, first_agent: str
) -> list[Approval]:
    """Store a run that the SDK has interrupted, and give what it waits for."""
    state = result.to_state().to_json(context_serializer=lambda _: {})
    _drop_context(state)
    recorder.history.paused = PausedRun(
        first_agent=first_agent, state=state, stand_ins=recorder.stand_ins
    )
    return _approvals(result.interruptions)


def _drop_context(state: dict[str, Any]) -> None:
    """The context may hold secrets, and a mapping is stored whatever the serializer says."""
    if state["context"]["context"] is not None:
        state["context"]["context"] = {}
    for call in (state.get("last_processed_response") or {}).get("functions", ()):
        if inner := call.get("agent_run_state"):
            _drop_context(inner)


def _approvals(items: list[ToolApprovalItem]) -> list[Approval]:
    # Two agents that are used as tools can have calls with one id.
    return [
        Approval(item.name or "tool", _arguments(item), id=f"{place}:{item.call_id}")
        for place, item in enumerate(items)
    ]


def _arguments(item: ToolApprovalItem) -> dict[str, Any]:
    """What the tool will get: converted to its types, and without what it does not take."""
    raw = to_jsonable_python(item.raw_item)
    action = raw.get("action") or raw.get("operation")
    if isinstance(action, dict):  # A shell command or a patch.
        return {name: value for name, value in action.items() if value is not None}
    arguments = parse_arguments(item.arguments)
    for tool in function_tools(item.agent):
        if tool.qualified_name == item.qualified_name and hasattr(tool, "__wrapped__"):
            with suppress(ValidationError):  # Then the tool will not run.
                schema = function_schema(
                    tool.__wrapped__,
                    name_override=tool.name,
                    use_docstring_info=False,
                    strict_json_schema=False,
                )
                converted = schema.params_pydantic_model(**arguments)
                return converted.model_dump(mode="json", exclude_unset=True, by_alias=True)
    return arguments


async def resume(recorder: Recorder, context: RunContextWrapper[Any]) -> RunState[Any, Any] | None:
    """Apply the turn's answers. Gives the SDK's run, if it is that which goes on."""
    history, turn = recorder.history, recorder.turn
    state = await _decided(recorder, history.paused, context) if history.paused else None

    async def unknown() -> object:
        raise AgentChanged

    for call in [record.call for record in history.gate.calls]:
        result = await resume_remote(recorder, call, context)
        if result is None:
            result = await recorder.gate.call(call, unknown, label="")
        if result is not NO_RESULT:
            history.add_result(call, str(result))
    # From here on the approvals are spent: running a stored state twice runs its tools twice.
    history.paused = None
    if state:
        await turn.checkpoint(history.encode)
    else:
        waiting = {record.call.id for record in history.gate.calls}
        for call in history.open_calls():
            if call.id not in waiting:
                ran = turn.resumes or call.id in turn.interrupted
                history.add_result(call, INTERRUPTED if ran else _NOT_STARTED)
    return state


async def _decided(
    recorder: Recorder, paused: PausedRun, context: RunContextWrapper[Any]
) -> RunState[Any, Any]:
    turn = recorder.turn
    recorder.stand_ins = paused.stand_ins
    try:
        state = await RunState.from_json(
            recorder.team.starting(paused.first_agent, guarded=False),
            paused.state,
            context_override=context,
            context_deserializer=lambda _: context.context,
        )
    except UserError as error:
        raise AgentChanged from error
    items = state.get_interruptions()
    for item, now in zip(items, _approvals(items), strict=True):
        shown = turn.requests.get(now.id)
        if not isinstance(shown, Approval) or shown.arguments != now.arguments:
            raise AgentChanged
        if to_jsonable_python(item.raw_item).get("type") == "function_call":
            offered = await item.agent.get_all_tools(context)
            if all(tool.name != item.name for tool in offered):
                raise AgentChanged
        if turn.answers[now.id] is True:
            state.approve(item)
        else:
            state.reject(item, rejection_message=DENIED)
            for call in recorder.history.open_calls():
                if (call.id, call.name) == (item.call_id, item.name):
                    recorder.history.add_result(call, DENIED)
    return state
