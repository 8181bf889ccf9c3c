"""What is stored between turns. CrewAI's messages have the form of chat completions."""

from typing import Any, TypeAlias

from pydantic import Field

from any2a.adapter import ChatHistory, Turn

Message: TypeAlias = dict[str, Any]


class Conversation(ChatHistory):
    """One agent's messages: with the caller, on a task, or on work that was delegated to it."""

    draft: str | None = None
    """An answer that waits for a person's review."""


class Session(Conversation):
    """The conversation with the caller, and how far a crew or a flow has got with its input."""

    inputs: dict[str, Any] = Field(default_factory=dict)
    outputs: dict[int, Any] = Field(default_factory=dict)
    """Those of a crew's finished tasks, by their places."""
    tasks: dict[int, Conversation] = Field(default_factory=dict)
    shape: str = ""
    """Tells whether a paused crew is still the same one."""
    flow_state: dict[str, Any] = Field(default_factory=dict)
    feedback: dict[str, Any] | None = None
    """What a flow waits for."""

    def add_input(self, turn: Turn) -> None:
        self.inputs, self.outputs, self.tasks, self.feedback = {}, {}, {}, None
        super().add_input(turn)


def text_of(message: Message) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
