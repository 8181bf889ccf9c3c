"""An orchestration's conversation as it is stored between turns."""

from any2a.adapter import Turn
from any2a_semantic_kernel.content import as_message
from any2a_semantic_kernel.state import Conversation

_UNFINISHED = "I did not finish that request. Some of its steps may have taken effect."


class TeamState(Conversation):
    """The history holds what the user and the orchestration said to each other."""

    task_at: int = 0
    """Where in the history the latest request begins."""
    task_length: int = 0
    """How much of the history the orchestration was started with."""
    members: dict[str, str] = {}  # noqa: RUF012 (a Pydantic field)
    """Each member's own conversation in that request, encoded."""

    def add_input(self, turn: Turn) -> None:
        if self.gate.calls and len(self.messages) > self.task_at:
            self.say("assistant", _UNFINISHED)
        self.task_at, self.members = len(self.messages), {}
        super().add_input(turn)
        as_message(self.messages[-1])  # A bad URL must fail now, before the input is kept.
        self.task_length = len(self.messages)

    def drop_unanswered_input(self) -> None:
        """A member may have acted on it, so it goes only if a model refused something."""

    def replace_unread_results(self, text: str) -> None:
        del self.messages[self.task_at :]
