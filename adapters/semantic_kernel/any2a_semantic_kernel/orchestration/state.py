"""An orchestration's conversation as it is stored between turns."""

from any2a.adapter import Turn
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
        if self.gate.calls and len(self.history) > self.task_at:
            self.history.add_assistant_message(_UNFINISHED)
        self.task_at, self.members = len(self.history), {}
        super().add_input(turn)
        self.task_length = len(self.history)

    def drop_unanswered_input(self) -> None:
        """A member may have acted on it, so it goes only if a model refused something."""

    def replace_unread_results(self, text: str) -> None:
        del self.history.messages[self.task_at :]
