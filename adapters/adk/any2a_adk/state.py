"""A conversation's session and artifacts, kept by any2a unless the owner has services for them."""

import operator
from collections.abc import Sequence
from contextvars import ContextVar
from functools import cached_property
from typing import Any, Self

from google.adk.artifacts import InMemoryArtifactService
from google.adk.events import Event, EventActions
from google.adk.sessions import BaseSessionService, Session
from google.adk.sessions.base_session_service import GetSessionConfig, ListSessionsResponse
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import PydanticSerializationError

from any2a.adapter import encode_state
from any2a_adk.content import ReceivedMessage
from any2a_adk.history import live

# JSON has no other raw line break, so this marks where the session's events begin.
_EVENTS = b',"events":[\n'
_END = b"]}}"


class FinishedCall(BaseModel):
    """A tool's outcome. ADK records it only once the calls beside it have finished too."""

    model_config = ConfigDict(ser_json_bytes="base64")

    result: Any = None
    actions: EventActions
    final: bool
    """Whether a model may be shown the result: it is no pause, and no callback may edit it."""


class UnfinishedTurn(BaseModel):
    start: int = 0
    """How many events the session had before."""
    calls: dict[str, FinishedCall] = Field(default_factory=dict)
    waiting: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """By id, the arguments to show of the calls that wait for approval."""


class Conversation(BaseModel):
    """The stored state."""

    model_config = ConfigDict(extra="forbid")

    artifacts: InMemoryArtifactService = Field(default_factory=InMemoryArtifactService)
    unfinished: UnfinishedTurn | None = None
    """Only in a durable turn's checkpoints."""
    received: ReceivedMessage | None = None
    """The latest message, if it has files or data that a `remote_agent` may need."""
    session: Session | None = None
    """Last, so that its events end the JSON."""

    @cached_property
    def _written(self) -> "_WrittenEvents":
        return _WrittenEvents()

    @classmethod
    def decode(cls, state: bytes) -> Self:
        conversation = cls.model_validate_json(state)
        _, marked, events = state.partition(_EVENTS)
        if marked and conversation.session:
            conversation._written.note(conversation.session.events, events.removesuffix(_END))
        return conversation

    def encode(self) -> bytes:
        head = _encode(self, exclude={"session": {"events"}})
        if not self.session:
            return head
        events = self._written.encode(self.session.events)
        return b"".join([head.removesuffix(b"}}"), _EVENTS, events, _END])


class _WrittenEvents:
    """Events and their JSON. An event never changes, so each is encoded once."""

    _events: Sequence[Event] = ()
    _json = b""

    def note(self, events: Sequence[Event], json: bytes) -> None:
        self._events, self._json = list(events), json

    def encode(self, events: Sequence[Event]) -> bytes:
        known, written = self._events, self._json
        if any(event.actions.rewind_before_invocation_id for event in events[len(known) :]):
            events = live(events)
        if len(events) < len(known) or not all(map(operator.is_, known, events)):
            known, written = (), b""
        new = map(encode_event, events[len(known) :])
        self.note(events, b",".join(filter(None, [written, *new])))
        return self._json


running: ContextVar[tuple[str, Conversation]] = ContextVar("any2a_adk_conversation")
"""The conversation of the running turn, and the id of its session."""


def served_conversation(session: Session) -> Conversation | None:
    """`None` under ADK's own runner, and in the session that an `AgentTool` makes."""
    id, conversation = running.get((None, None))
    return conversation if id == session.id else None


def encode_event(event: Event) -> bytes:
    return _encode(event)


def _encode(model: BaseModel, exclude: Any = None) -> bytes:
    # A tool may return any object, which must not cost the history.
    options = {"exclude": exclude, "exclude_none": True, "fallback": str}
    try:
        return model.model_dump_json(**options).encode()
    except PydanticSerializationError:  # A model can send a lone surrogate.
        return encode_state(model.model_dump(mode="json", **options))


class OneSession(BaseSessionService):
    """Serves a conversation's session. Unlike ADK's in-memory service, it copies no event.

    As with any service, only what an appended event carries is kept.
    """

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation

    async def create_session(
        self,
        *,
        app_name: str,
        user_id: str,
        state: dict[str, Any] | None = None,
        session_id: str | None = None,
    ) -> Session:
        if self._conversation.session or not session_id:
            raise ValueError("An agent that makes sessions needs AdkAdapter(session_service=...).")
        session = Session(app_name=app_name, user_id=user_id, id=session_id, state=state or {})
        self._conversation.session = session
        return _view(session, session.events)

    async def get_session(
        self, *, session_id: str, config: GetSessionConfig | None = None, **_: Any
    ) -> Session | None:
        session = self._conversation.session
        if not session or session.id != session_id:
            return None
        events = session.events
        if config and config.after_timestamp is not None:
            events = [event for event in events if event.timestamp >= config.after_timestamp]
        if config and config.num_recent_events is not None:
            events = events[max(0, len(events) - config.num_recent_events) :]
        return _view(session, events)

    async def append_event(self, session: Session, event: Event) -> Event:
        event = await super().append_event(session, event)
        stored = self._conversation.session
        if stored and stored.id == session.id and not event.partial:
            stored.events.append(event)
            stored.state.update(event.actions.state_delta)
        return event

    async def list_sessions(self, **_: Any) -> ListSessionsResponse:
        session = self._conversation.session
        return ListSessionsResponse(sessions=[_view(session, [])] if session else [])

    async def delete_session(self, *, session_id: str, **_: Any) -> None:
        if await self.get_session(session_id=session_id):
            self._conversation.session = None


def _view(session: Session, events: Sequence[Event]) -> Session:
    return session.model_copy(update={"events": list(events), "state": dict(session.state)})
