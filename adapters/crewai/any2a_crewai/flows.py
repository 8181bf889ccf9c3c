"""A flow's turn. It pauses at `@human_feedback`, which would otherwise read standard input."""

from collections.abc import Callable
from functools import partial
from typing import Any

from crewai import CrewOutput, Flow
from crewai.flow.async_feedback import ConsoleProvider, HumanFeedbackPending, PendingFeedbackContext
from crewai.flow.flow_config import flow_config
from crewai.flow.persistence import FlowPersistence
from crewai.lite_agent_output import LiteAgentOutput
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from any2a.adapter import AgentChanged, Answer, Failed, Paused, Question, Rejected, Turn, as_answer
from any2a_crewai.agents import fields_in
from any2a_crewai.scope import Scope, current_scope
from any2a_crewai.state import Session

_ID = "feedback"
_MESSAGE_NAMES = ("message", "input", "query", "question")


class _CannotWait(BaseException):
    """`Flow.ask` would take an `Exception` for a person who says nothing, and go on."""


class _Caller(ConsoleProvider):
    """Stands where CrewAI's console would. Outside a served turn, it is that console."""

    def request_feedback(self, context: PendingFeedbackContext, flow: Flow[Any]) -> str:
        if not (scope := current_scope.get()):
            return super().request_feedback(context, flow)
        if flow is not scope.flow:
            raise scope.end(Failed("Only the served flow can wait for feedback, not one in it."))
        raise HumanFeedbackPending(context)

    def request_input(self, *arguments: Any, **options: Any) -> Any:
        if not current_scope.get():
            return super().request_input(*arguments, **options)
        raise _CannotWait


class _Memory(FlowPersistence):
    """Keeps a pause from CrewAI's file on disk, and hands a stored one back."""

    pending: Any = None

    def init_db(self) -> None:
        pass

    def save_state(self, *arguments: Any, **options: Any) -> None:
        pass

    def load_state(self, flow_uuid: str) -> None:
        return None

    def load_pending_feedback(self, flow_uuid: str) -> Any:
        return self.pending


def keep_from_console() -> None:
    flow_config.hitl_provider = flow_config.hitl_provider or _Caller()
    flow_config.input_provider = flow_config.input_provider or _Caller()


def flow_inputs(flow: Flow[Any], turn: Turn) -> dict[str, Any]:
    """The caller's JSON object, or their text for one text field of the state."""
    state = flow.state
    # With an id, a flow that persists would load that state, whoever's it is.
    given = {name: value for name, value in fields_in(turn).items() if name != "id"}
    if not isinstance(state, BaseModel):
        return given or {"message": turn.prompt}
    fields = {name: field for name, field in type(state).model_fields.items() if name != "id"}
    texts = [name for name, field in fields.items() if field.annotation in (str, str | None)]
    given = {name: value for name, value in given.items() if name in fields}
    try:
        state.model_validate(dict(state) | given)
    except ValidationError as error:
        names = ", ".join(str(problem["loc"][0]) for problem in error.errors() if problem["loc"])
        raise Rejected(f"These fields do not fit the flow's state: {names}.") from None
    if texts and texts[0].endswith("_id"):  # As `thread_id` comes before `user_message`.
        texts.sort(key=lambda name: not name.endswith(_MESSAGE_NAMES))
    return given or dict.fromkeys(texts[:1], turn.prompt)


async def run_flow(flow: Flow[Any], session: Session, scope: Scope) -> Answer | Paused:
    scope.flow, flow.stream = flow, False
    flow.persistence = flow.persistence or _Memory()
    try:
        result: Any = await scope.run(_kickoff(flow, session, scope.turn))
    except _CannotWait:
        raise Failed("Flow.ask() cannot wait for a caller. Use @human_feedback.") from None
    session.flow_state = to_jsonable_python(flow.state)
    if isinstance(result, HumanFeedbackPending):
        session.feedback = result.context.to_dict()
        shown = result.context.method_output
        text = "\n\n".join(filter(None, [str(shown or ""), result.context.message]))
        return Paused([Question(text, schema={"type": "string"}, id=_ID)])
    session.messages.clear()  # The flow's state is all its memory.
    if isinstance(result, CrewOutput | LiteAgentOutput):
        result = result.pydantic or getattr(result, "json_dict", None) or result.raw
    return Answer() if result is None else as_answer(result)


def _kickoff(flow: Flow[Any], session: Session, turn: Turn) -> Callable[[], object]:
    if turn.resumes:
        context = PendingFeedbackContext.from_dict(session.feedback or {})
        if not hasattr(flow, context.method_name):
            raise AgentChanged
        # from_pending would build a bare instance, without what the Factory gave this one.
        restore = type(flow).from_pending.__func__  # type: ignore[attr-defined]
        restore(lambda **_: flow, context.flow_id, _Memory(pending=(session.flow_state, context)))
        return partial(flow.resume, turn.answers[_ID])
    if isinstance(state := flow.state, BaseModel):
        vars(state).update(state.model_validate(dict(state) | session.flow_state))
    else:
        state.update(session.flow_state)
    if flow.conversational:
        return partial(flow.handle_turn, turn.prompt)
    return partial(flow.kickoff, session.inputs)
