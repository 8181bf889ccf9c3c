"""One turn under the SDK's runner, and how it ends."""

import re
from typing import Any

from agents import (
    Agent,
    AgentsException,
    InputGuardrailTripwireTriggered,
    ModelBehaviorError,
    OutputGuardrailTripwireTriggered,
    RunContextWrapper,
    Runner,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailTripwireTriggered,
    UserError,
)
from agents.result import RunResult, RunResultStreaming

from any2a.adapter import (
    Answer,
    Delta,
    Paused,
    Rejected,
    Usage,
    as_answer,
    check_ending,
    unwrap,
)
from any2a_openai_agents.history import sendable
from any2a_openai_agents.hooks import MustWait, Recorder
from any2a_openai_agents.pauses import pause, resume
from any2a_openai_agents.release import calls_of, release_helpers
from any2a_openai_agents.remote import running

_TRIPWIRES = (
    InputGuardrailTripwireTriggered,
    OutputGuardrailTripwireTriggered,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailTripwireTriggered,
)
_BLOCKED = "A guardrail blocked this."


class _CutOff(Exception):
    """The model ran out of tokens in plain text, which is this exception's."""


async def run_turn(
    recorder: Recorder, context: RunContextWrapper[Any], max_turns: int | None
) -> Answer | Paused:
    history = recorder.history
    before = history.items[: history.earlier], history.agent
    token = running.set(recorder)
    try:
        outcome = await _run(recorder, context, max_turns)
    except MustWait:
        outcome = Paused([])
    except _CutOff as cut:
        history.items.append({"role": "assistant", "content": str(cut)})
        outcome = Answer(str(cut), truncated=True)
    except _TRIPWIRES as error:
        # One that runs at a handoff trips after the first agent has answered the blocked message.
        can_undo = (
            recorder.their_config.run_handoff_input_guardrails and history.earlier is not None
        )
        if can_undo and isinstance(error, InputGuardrailTripwireTriggered):
            history.items, history.agent = before
        if isinstance(error, OutputGuardrailTripwireTriggered) and _stops_at_tools(error):
            history.replace_unread_results(_BLOCKED)
        raise Rejected(_BLOCKED) from error
    except AgentsException as error:
        recorder.raise_errors()
        if isinstance(error, ModelBehaviorError):
            check_ending(_stop_reason(error), usable=False)
        # This is how the SDK wraps the exception of a tool that has no error function.
        if (cause := unwrap(error, lambda outer: isinstance(outer, UserError))) is error:
            raise
        raise cause from cause.__cause__
    finally:
        running.reset(token)
        release_helpers(recorder.sdk_calls)
    if waiting := recorder.gate.outcome():
        approvals = outcome.requests if isinstance(outcome, Paused) else []
        return Paused([*approvals, *waiting.requests])
    return outcome


def _stops_at_tools(error: OutputGuardrailTripwireTriggered) -> bool:
    """Whether the answer that was blocked can be a tool's result, and so is in the history."""
    return error.guardrail_result.agent.tool_use_behavior != "run_llm_again"


async def _run(
    recorder: Recorder, context: RunContextWrapper[Any], max_turns: int | None
) -> Answer | Paused:
    history, turn = recorder.history, recorder.turn
    goes_on = turn.resumes or turn.recovers
    first = history.paused.first_agent if history.paused else history.agent
    state = await resume(recorder, context) if goes_on else None
    if recorder.gate.stopped and not state:
        raise MustWait
    agent = recorder.team.starting(first, guarded=not goes_on)
    given: Any = state or list(history.items)
    options: dict[str, Any] = {"hooks": recorder, "run_config": recorder.run_config()}
    options |= {"context": context, "max_turns": max_turns}
    context.usage = type(context.usage)()  # A stored run brings what it had spent.
    result: RunResult | RunResultStreaming
    try:
        if turn.streamed:
            result = await _stream(recorder, Runner.run_streamed(agent, given, **options))
        else:
            result = await Runner.run(agent, given, **options)
        recorder.sdk_calls += calls_of(result)
    finally:
        recorder.sdk_calls += calls_of(state)  # A resumed call does not start again.
        spent = context.usage
        turn.add_usage(Usage(spent.input_tokens, spent.output_tokens, spent.requests))
    recorder.raise_errors()
    if result.interruptions:
        return Paused(pause(recorder, result, first))
    items = result.to_input_list(mode="normalized")
    history.items = sendable(history.with_own_results(items, recorder.stand_ins))
    return as_answer(result.final_output)


async def _stream(recorder: Recorder, result: RunResultStreaming) -> RunResultStreaming:
    agent, cut_text = result.current_agent, ""
    try:
        async for event in result.stream_events():
            if event.type == "agent_updated_stream_event":
                agent = event.new_agent
            elif event.type != "raw_response_event" or not _streams(agent, recorder):
                continue
            elif event.data.type == "response.output_text.delta":
                recorder.emit(Delta(event.data.delta))
            elif event.data.type == "response.incomplete":
                kinds = {item.type for item in event.data.response.output} - {"reasoning"}
                cut_text = event.data.response.output_text if kinds == {"message"} else ""
    except ModelBehaviorError as error:
        if check_ending(_stop_reason(error), usable=bool(cut_text)):
            raise _CutOff(cut_text) from error
        raise
    except BaseException:
        result.cancel()  # The run is a task of its own, and would go on calling tools.
        raise
    return result


def _stop_reason(error: ModelBehaviorError) -> str | None:
    """The SDK gives the provider's reason only in its error's text."""
    found = re.search(r"reason='(\w+)'", error.message)
    return found[1] if found else None


def _streams(agent: Agent[Any], recorder: Recorder) -> bool:
    """Whether an agent's text is an answer as it stands."""
    guarded = agent.output_guardrails or recorder.their_config.output_guardrails
    return agent.output_type in (None, str) and not (guarded or recorder.shows_responses(agent))
