"""One message to an agent, with all that the agent may know about it."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from any2a.adapter.errors import CredentialsLost, UnreadableState
from any2a.adapter.events import Approval, Progress, Question
from any2a.adapter.files import File
from any2a.adapter.threads import running_loop
from any2a.adapter.usage import Usage
from any2a.adapter.workspace import Workspace as Workspace

T = TypeVar("T")

DENIED = "The user did not approve this call, so it did not run."
"""What to tell a model in place of a denied call's result."""

INTERRUPTED = (
    "This call was interrupted, and may or may not have taken effect. "
    "Do not repeat it unless the user asks."
)
"""What to tell a model in place of the result of a call that was cut short."""


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One message to an agent.

    A turn either `resumes` a pause, with one answer for each open request and no prompt, or
    brings new input. With new input nothing that is still open may run: the adapter gives each
    open call `closing_note` as its result. A `durable` turn may also be one that `recovers`.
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
    requests: Mapping[str, Approval | Question] = field(default_factory=dict)
    """What was open, by the same ids, as the person was shown it: arguments are plain JSON."""
    closing_note: str = INTERRUPTED

    durable: bool = False
    """Whether another process takes this turn over from its last `checkpoint` if this one stops."""
    recovers: bool = False
    """Whether this is that other process. The state is the last checkpoint's, which holds the
    input, so there is no prompt. `resumes` and `answers` are as they were when the turn began."""
    interrupted: Collection[str] = ()
    """The ids of the calls that were running when the process stopped. They must not run again:
    each gets `INTERRUPTED` as its result, but for a `RemoteTool`'s, which picks its task up."""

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
    caller_key: str = ""
    """The same for each agent and caller. Without auth, all callers share it."""

    _workspace: Workspace = field(default_factory=Workspace, repr=False, compare=False)

    @property
    def token(self) -> str | None:
        """The caller's bearer token, as it was sent. It is checked only if the server has auth.

        A signed-in caller's credentials are not stored. So after another process has taken the
        turn over, reading this, `claims` or `headers` raises `AuthRequired`.
        """
        return _not_lost(self._workspace.credentials).token

    @property
    def claims(self) -> Mapping[str, Any]:
        """Those of a verified JWT. Otherwise empty."""
        return _not_lost(self._workspace.credentials).claims

    @property
    def headers(self) -> Mapping[str, str]:
        """The request's headers. Their names can be looked up in any letter case."""
        return _not_lost(_not_lost(self._workspace.credentials).headers)

    def progress(self, text: str) -> None:
        """Tell the caller what is going on. Safe from any thread."""
        self._workspace.report(Progress(text))

    def attach(self, file: File) -> None:
        """Send a file with the answer. The model does not see it."""
        if not isinstance(file, File):
            raise TypeError(
                f"Turn.attach() takes an any2a.File, not {type(file).__name__}. "
                "Pass File(name, content)."
            )
        self._workspace.attach(file)

    @property
    def file_names(self) -> Sequence[str]:
        """Every file of this conversation: the caller's, and what tools and remote agents made."""
        return self._workspace.shelf.names

    async def file(self, name: str) -> File:
        """A file of this conversation, from any turn. Raises `LookupError`, with the names."""
        return await asyncio.wrap_future(self._workspace.shelf.get(name))

    def file_sync(self, name: str) -> File:
        """`file`, for a sync tool in its thread."""
        found = self._workspace.shelf.get(name)
        if not found.done() and running_loop() is self._workspace.loop:
            raise RuntimeError("file_sync() would block the server. Use `await turn.file(name)`.")
        return found.result()

    def add_usage(self, usage: Usage) -> None:
        """Count what a model request cost. Safe from any thread."""
        self._workspace.usage.append(usage)

    async def checkpoint(
        self,
        snapshot: Callable[[], bytes],
        *,
        starting: str | None = None,
        ended: str | None = None,
    ) -> None:
        """Store the state that `snapshot` gives, if the turn is `durable`. Safe from any loop.

        Await it before each tool runs, with the call's id as `starting` and the call in the
        state; and after, with the id as `ended` and its result, or its pause, in the state. If
        the turn is being handed over, this ends in cancellation, and later saves do not count.
        """
        if self.durable:
            await self._workspace.checkpoint(snapshot, starting, ended)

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


def _not_lost(credentials: T | None) -> T:
    if credentials is None:
        raise CredentialsLost(
            "The server restarted, and keeps no credentials. Send any message with yours, "
            "and the task goes on."
        )
    return credentials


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
