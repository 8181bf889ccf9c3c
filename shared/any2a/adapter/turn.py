"""One message to an agent, with all that the agent may know about it."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from any2a.adapter.errors import UnreadableState
from any2a.adapter.events import Progress
from any2a.adapter.files import File

T = TypeVar("T")

DENIED = "The user did not approve this call, so it did not run."
"""What to tell a model in place of a denied call's result."""

INTERRUPTED = (
    "This call was interrupted, and may or may not have taken effect. "
    "Do not repeat it unless the user asks."
)


@dataclass
class Workspace:
    """What a turn may change. The server stores it when the turn ends, however it ends."""

    state: bytes | None = None
    files: list[File] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    """Where this conversation's remote conversations stand: encoded `Link`s, under any keys."""
    hops: int = 0
    """How many agents have passed this request on."""
    report: Callable[[Progress], None] = lambda progress: None


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One message to an agent.

    A turn either `resumes` a pause, with one answer for each open request and no prompt, or
    brings new input. With new input nothing that is still open may run: the adapter gives each
    open call `closing_note` as its result.
    """

    text: str = ""
    data: Sequence[Any] = ()
    files: Sequence[File] = ()

    prompt: str = ""
    """The text, the data and the text files, written out for a model."""
    media: Sequence[File] = ()
    """The files that are not in `prompt`."""

    resumes: bool = False
    answers: Mapping[str, Any] = field(default_factory=dict)
    """By request id. If new input came instead, approvals are `False` and questions `None`."""
    closing_note: str = INTERRUPTED

    streamed: bool = True
    """False if the caller waits for the whole answer, so that the model need not stream."""

    caller: str | None = None
    """The stable id of the signed-in caller, or `None` without auth."""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """What the caller attached. It proves nothing about who they are."""
    message_id: str = ""
    task_id: str = ""
    context_id: str = ""
    conversation_key: str = ""
    """Stable, and distinct for each agent, caller and context: safe as a key in shared storage."""

    _workspace: Workspace = field(default_factory=Workspace, repr=False, compare=False)

    def progress(self, text: str) -> None:
        """Tell the caller what is going on. Safe from any thread."""
        self._workspace.report(Progress(text))

    def attach(self, file: File) -> None:
        """Send a file with the answer. The model does not see it."""
        self._workspace.files.append(file)

    def load(self, parse: Callable[[bytes], T]) -> T | None:
        """Parse the conversation's state, or give `None` if it has none yet.

        If `parse` raises, the task fails and the stored state stays as it is.
        """
        if self._workspace.state is None:
            return None
        try:
            return parse(self._workspace.state)
        except Exception as error:
            raise UnreadableState from error

    def save(self, state: bytes) -> None:
        """Replace the conversation's state. It is kept even if the turn then fails."""
        if not isinstance(state, bytes):
            raise TypeError(f"Turn.save() takes bytes, not {type(state).__name__}. Encode it.")
        self._workspace.state = state


running_turn: ContextVar[Turn | None] = ContextVar("any2a_turn", default=None)


def current_turn() -> Turn:
    """The turn that the calling tool runs in. Raises `LookupError` outside an any2a server."""
    turn = running_turn.get()
    if turn is None:
        raise LookupError(
            "current_turn() works only while any2a runs the agent. Serve it with to_a2a() or "
            "serve(); in a thread of your own, use contextvars.copy_context()."
        )
    return turn


def running_workspace() -> Workspace | None:
    turn = running_turn.get()
    return turn._workspace if turn else None
