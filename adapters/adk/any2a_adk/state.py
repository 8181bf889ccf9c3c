"""A conversation's session and artifacts, kept by any2a unless the owner has services for them."""

import json
from typing import Any

from google.adk.artifacts import InMemoryArtifactService
from google.adk.events import Event
from google.adk.sessions import BaseSessionService, Session, State
from google.adk.sessions.base_session_service import ListSessionsResponse
from pydantic import BaseModel, ConfigDict, Field


class Conversation(BaseModel):
    """The stored state."""

    model_config = ConfigDict(extra="forbid")

    session: Session | None = None
    artifacts: InMemoryArtifactService = Field(default_factory=InMemoryArtifactService)

    def encode(self) -> bytes:
        if self.session:
            self.session.state = {
                key: value
                for key, value in self.session.state.items()
                if not key.startswith(State.TEMP_PREFIX)
            }
        # A tool may return any object and a model half a character. Neither may cost the history.
        fields = self.model_dump(mode="json", exclude_none=True, fallback=str)
        return json.dumps(fields, ensure_ascii=False).encode(errors="replace")


class OneSession(BaseSessionService):
    """Serves a conversation's session in place: ADK's in-memory service copies it at each use."""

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
        return session

    async def get_session(self, *, session_id: str, **_: Any) -> Session | None:
        session = self._conversation.session
        return session if session and session.id == session_id else None

    async def list_sessions(self, **_: Any) -> ListSessionsResponse:
        session = self._conversation.session
        return ListSessionsResponse(sessions=[session] if session else [])

    async def delete_session(self, *, session_id: str, **_: Any) -> None:
        if await self.get_session(session_id=session_id):
            self._conversation.session = None


def latest_exchange(session: Session) -> list[Event]:
    """The events since the user last said something new. Answers to pauses are not new."""
    for index in reversed(range(len(session.events))):
        event = session.events[index]
        if event.author == "user" and event.content and not event.get_function_responses():
            return session.events[index:]
    return session.events
