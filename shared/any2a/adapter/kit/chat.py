"""The turn of an agent whose state is a list of messages."""

from abc import abstractmethod
from collections.abc import AsyncGenerator, Sequence
from functools import partial
from typing import Generic, Protocol, TypeVar

from any2a.adapter.contract import Adapter
from any2a.adapter.errors import AuthRequired
from any2a.adapter.events import Answer, Event, Paused
from any2a.adapter.kit.endings import UNKEPT_RESULT, explain_model_error, was_refused
from any2a.adapter.kit.exits import contained_tasks
from any2a.adapter.kit.values import ToolCall
from any2a.adapter.results import Emit, as_events
from any2a.adapter.turn import Turn


class History(Protocol):
    """A framework's messages."""

    def open_calls(self) -> Sequence[ToolCall]:
        """The model's latest calls that have no result."""

    def add_result(self, call: ToolCall, text: str) -> None: ...

    def add_input(self, turn: Turn) -> None:
        """Add `turn.prompt` and `turn.media` as the user's message."""

    def drop_unanswered_input(self) -> None:
        """Take out what the caller has said in this turn, unless the model has answered it."""

    def replace_unread_results(self, text: str) -> None:
        """Put `text` in place of each tool result that came after the model last spoke."""

    def encode(self) -> bytes: ...


H = TypeVar("H", bound=History)


class ChatAdapter(Adapter, Generic[H]):
    """Supplies `run`: it closes open calls, drops what the model refuses, and always saves."""

    @abstractmethod
    def load(self, state: bytes | None) -> H:
        """The history that `state` encodes, or an empty one."""

    @abstractmethod
    async def step(self, history: H, turn: Turn, emit: Emit) -> Answer | Paused:
        """Run the agent on `history`, and record in it all that finishes, even on failure."""

    def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        return as_events(partial(self._take_turn, turn))

    async def _take_turn(self, turn: Turn, emit: Emit) -> Answer | Paused:
        if (history := turn.load(self.load)) is None:
            history = self.load(None)
        if not (turn.resumes or turn.recovers):
            for call in history.open_calls():
                history.add_result(call, turn.closing_note)
            history.add_input(turn)
        try:
            with contained_tasks():
                return await self.step(history, turn, emit)
        except AuthRequired:
            raise  # The input stays, for after the sign-in.
        except BaseException as error:
            # While a call is open, the error is a tool's, even if it has a provider's status.
            if history.open_calls() or not was_refused(error):
                history.drop_unanswered_input()
                raise
            whole = len(history.encode())
            history.drop_unanswered_input()
            history.replace_unread_results(UNKEPT_RESULT)
            kept = len(history.encode())
            if (clearer := explain_model_error(error, dropped=whole - kept, kept=kept)) is error:
                raise
            raise clearer from error
        finally:
            turn.save(history.encode())
