"""A remote agent that takes the conversation over, in no framework's form."""

import logging
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from any2a.adapter import Answer, Approval, AuthRequired, Data, Delta, File, Question, Rejected
from any2a.adapter.errors import Failed, Refused
from any2a.adapter.relay import Link
from any2a.adapter.turn import running_workspace
from any2a.client.agent import RemoteAgent
from any2a.client.cleaning import one_line
from any2a.client.errors import MAX_REASON_CHARS, RemoteAgentError, RemoteTimeoutError
from any2a.client.reply import Reply, State
from any2a.client.tool import wording
from any2a.client.tool.arguments import FileRefusedError, Outgoing
from any2a.client.tool.hop import Hop, sign_in_text
from any2a.client.tool.links import readable, unattended
from any2a.client.tool.recovery import Recovery
from any2a.client.tool.targets import Target
from any2a.client.transport import background
from any2a.wire import OUTGROWN
from any2a.wire.data import as_data

logger = logging.getLogger("any2a.client")

_OnText: TypeAlias = Callable[[Delta], None]


@dataclass(frozen=True)
class DelegateStep:
    """The outcome of one exchange between a `RemoteDelegate` and its agent.

    With no `requests`, `answer` is the result. With some, pause with `Relay(link)`; `text` asks
    for them. Inside a server the agent's files are attached to the turn, and not in `answer`.
    """

    answer: Answer
    link: str
    requests: Sequence[Approval | Question] = ()

    @property
    def text(self) -> str:
        return self.answer.text


class RemoteDelegate:
    """The half of `remote_agent` that every framework shares.

    No model stands between the user and the agent, so it ends as a local one would: a failure
    raises `Failed`, a rejection `Rejected` and a sign-in `AuthRequired`. The arguments are those
    of `RemoteTool`.
    """

    def __init__(
        self,
        agent: str | RemoteAgent,
        *,
        name: str | None = None,
        description: str | None = None,
        timeout: float | None = None,
    ) -> None:
        if not isinstance(agent, str | RemoteAgent):
            raise TypeError(
                f"A remote agent needs a URL or a RemoteAgent, not {type(agent).__name__}. "
                "To choose from a Directory, use remote_tool."
            )
        self._target = Target(
            agent,
            name=name,
            description=description,
            timeout=timeout,
            describe=wording.describe_delegate,
        )
        self.name: str = self._target.name
        self.description: str = self._target.description

    def run(
        self,
        text: str,
        *,
        files: Iterable[File] = (),
        data: Iterable[Any] = (),
        links: Sequence[str] = (),
        call_id: str | None = None,
    ) -> AsyncGenerator[Delta | DelegateStep, None]:
        """Send the user's message. Yields the answer's pieces, and last the step.

        Requests that an earlier step left open are given up. `links` and `call_id` are as for
        `RemoteTool.call`.
        """
        outgoing = _outgoing(text, files, data)
        return background.stream(lambda emit: self._run(outgoing, links, call_id, emit))

    def run_sync(
        self,
        text: str,
        *,
        files: Iterable[File] = (),
        data: Iterable[Any] = (),
        links: Sequence[str] = (),
        call_id: str | None = None,
    ) -> DelegateStep:
        return background.run_sync(self._run(_outgoing(text, files, data), links, call_id, _ignore))

    def resume(
        self, link: str, answers: Mapping[str, Any] | bool, *, call_id: str | None = None
    ) -> AsyncGenerator[Delta | DelegateStep, None]:
        """Answer a step's requests, each by its id. Yields as `run` does.

        A bool decides all approvals, and one that is left out is denied.
        """
        return background.stream(lambda emit: self._resume(link, answers, call_id, emit))

    def resume_sync(
        self, link: str, answers: Mapping[str, Any] | bool, *, call_id: str | None = None
    ) -> DelegateStep:
        return background.run_sync(self._resume(link, answers, call_id, _ignore))

    async def cancel(self, link: str) -> str:
        """Cancel the remote task that a step left waiting. Gives the link to go on from."""
        return await background.run(self._cancel(link))

    def cancel_sync(self, link: str) -> str:
        return background.run_sync(self._cancel(link))

    def __repr__(self) -> str:
        return f"RemoteDelegate({self._target.remote!r}, name={self.name!r})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    async def _run(
        self, outgoing: Outgoing, history: Sequence[str], call_id: str | None, on_text: _OnText
    ) -> DelegateStep:
        target = self._target
        recovery = Recovery(call_id, self.name, outgoing.text)
        with self._as_local_errors():
            agent = await target.pick("")
            conversations = target.conversations(agent, map(unattended, readable(history)))
            key = recovery.key or conversations.choose()
            hop = Hop(
                target, agent, conversations, key, recovery, relays_questions=True, on_text=on_text
            )
            return _step(await hop.say(outgoing), hop.link)

    async def _resume(
        self, encoded: str, answers: Mapping[str, Any] | bool, call_id: str | None, on_text: _OnText
    ) -> DelegateStep:
        link = Link.decode(encoded)
        if not link.requests:
            raise ValueError("resume() needs the link of a step that has requests.")
        if isinstance(answers, bool):
            answers = dict.fromkeys((approval.id for approval in link.approvals), answers)
        if not isinstance(answers, Mapping):
            raise TypeError("The answers are True, False, or a mapping of request ids to answers.")
        recovery = Recovery(call_id, link.task_id, [request.id for request in link.requests])
        with self._as_local_errors():
            hop = Hop.following(
                link, self._target, recovery, relays_questions=True, on_text=on_text
            )
            return _step(await hop.answer(answers), hop.link)

    async def _cancel(self, encoded: str) -> str:
        link = Link.decode(encoded)
        if not link.task_id:
            return encoded
        with self._as_local_errors():
            hop = Hop.following(link, self._target, Recovery(None))
            await hop.cancel()
            return hop.link.encode()

    @contextmanager
    def _as_local_errors(self) -> Iterator[None]:
        try:
            yield
        except RemoteAgentError as error:
            raise _as_local(self.name, error) from error


def _as_local(name: str, error: RemoteAgentError) -> Exception:
    """The caller sees the text, so it names no address. The log has the rest."""
    if isinstance(error, FileRefusedError):
        return Failed(str(error))
    if error.reply is None:
        logger.warning("The call to %s failed. %s", name, error)
        fault = (
            "did not answer in time" if isinstance(error, RemoteTimeoutError) else "gave no answer"
        )
        return Failed(f"The agent {name} {fault}.")
    said = one_line(error.reply.text, MAX_REASON_CHARS) or "It gave no reason."
    match error.reply:
        case Reply(state=State.REJECTED, reason="refusal" | "safety" | "filter" as kind):
            return Refused(kind)
        case Reply(state=State.REJECTED):
            return Rejected(said)
        case Reply(state=State.CANCELED):
            return Failed(f"The task of the agent {name} was canceled.")
        case Reply(reason=reason) if reason == OUTGROWN:
            return Failed(
                f"The conversation has outgrown the model of the agent {name}. "
                "Your next message starts a new one with it."
            )
    return Failed(f"The agent {name} failed: {said}")


def _outgoing(text: str, files: Iterable[File], data: Iterable[Any]) -> Outgoing:
    parts: list[Data] = [part for value in data for part in as_data(value)]
    return Outgoing(text, list(files), parts)


def _step(reply: Reply, link: Link) -> DelegateStep:
    if reply.state is State.AUTH_REQUIRED:
        raise AuthRequired(sign_in_text(reply))
    parts = reply.data_parts
    is_plain = all(part == Data(part.value) for part in parts)
    answer = Answer(
        reply.text,
        data=reply.data if is_plain else list(parts),
        files=() if running_workspace() else reply.files,
        truncated=reply.truncated,
        metadata=reply.metadata,
    )
    return DelegateStep(answer, link.encode(), link.requests)


def _ignore(delta: Delta) -> None:
    pass
