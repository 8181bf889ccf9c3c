"""What a durable turn stores of a remote call, so that the next process does not send it anew."""

import hashlib
import json
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from a2a.types import SendMessageRequest

from any2a.adapter import File, Usage
from any2a.adapter.turn import INTERRUPTED, running_turn
from any2a.client.errors import RemoteAgentError
from any2a.client.reply import Reply, State
from any2a.client.tool.links import LinkKey
from any2a.client.tool.targets import digest


@dataclass(frozen=True, kw_only=True)
class CallRecord:
    """This is a stored format: only add fields, each with a default."""

    fingerprint: str
    """Of the arguments, as some frameworks use a call's id again."""
    key: str = ""
    message_id: str = ""
    context_id: str = ""
    url: str = ""
    task_id: str = ""
    """Set once the agent is known to have the message."""
    counted: tuple[int, ...] = ()
    """The task's usage that has gone up to the turn already."""
    passed_on: tuple[str, ...] = ()
    """The marks of its files that have."""

    @classmethod
    def decode(cls, encoded: str) -> Self:
        stored = json.loads(encoded)
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})


class Recovery:
    """Does nothing for a call that has no id, or is not in a durable turn."""

    def __init__(self, call_id: str | None, *arguments: Any) -> None:
        turn = running_turn.get()
        self._workspace = turn._workspace if turn and turn.durable and call_id else None
        self._call_id = call_id or ""
        self._record = CallRecord(fingerprint="")
        self._was_interrupted = False
        if not (turn and self._workspace):
            return
        self._record = CallRecord(fingerprint=digest(repr(arguments), 16))
        if turn.recovers and self._call_id not in self._workspace.calls_made:
            self._was_interrupted = self._call_id in turn.interrupted
            if stored := self._workspace.remote_calls.get(self._call_id):
                earlier = CallRecord.decode(stored)
                if earlier.fingerprint == self._record.fingerprint:
                    self._record = earlier
        self._workspace.calls_made.add(self._call_id)

    @property
    def key(self) -> LinkKey | None:
        """The conversation that an earlier process made this call in."""
        return LinkKey.decode(self._record.key) if self._record.key else None

    @property
    def job(self) -> Reply | None:
        """The task that an earlier process started with this call."""
        record = self._record
        if not record.task_id:
            return None
        return Reply(
            state=State.WORKING,
            task_id=record.task_id,
            context_id=record.context_id,
            usage=Usage(*record.counted),
            _url=record.url,
        )

    def resuming(self, paused: Reply) -> None:
        """A task's files add up, and those from before its pause have been passed on already."""
        self._record = replace(self._record, passed_on=tuple(map(_mark, paused.files)))

    def new_files(self, reply: Reply) -> list[File]:
        earlier = self._record.passed_on
        return [file for file in reply.files if not earlier or _mark(file) not in earlier]

    def ended(self, key: LinkKey, reply: Reply) -> None:
        """A node that starts again picks even a finished task up, and must count nothing twice."""
        if self._workspace and reply.task_id:
            passed_on = tuple(map(_mark, reply.files))
            self._note(key, passed_on=passed_on, **_place_of(reply, reply.usage))

    async def sending(self, key: LinkKey, request: SendMessageRequest, *, repeatable: bool) -> None:
        """Closes the gap between sending a message and hearing its task's id."""
        message = request.message
        if repeatable and self._record.message_id:
            message.message_id = self._record.message_id
            message.context_id = self._record.context_id
        elif repeatable:
            await self._store(key, message_id=message.message_id, context_id=message.context_id)
        elif self._was_interrupted and not message.task_id:
            raise RemoteAgentError(INTERRUPTED)

    async def started(self, key: LinkKey, job: Reply, counted: Usage | None) -> None:
        if not self._record.task_id:
            await self._store(key, **_place_of(job, counted))

    async def _store(self, key: LinkKey, **changes: Any) -> None:
        if self._workspace:
            self._note(key, **changes)
            await self._workspace.flush()

    def _note(self, key: LinkKey, **changes: Any) -> None:
        """The turn's next checkpoint stores it."""
        assert self._workspace
        record = self._record = replace(self._record, key=key.encode(), **changes)
        self._workspace.remote_calls[self._call_id] = json.dumps(asdict(record))


def _place_of(task: Reply, counted: Usage | None) -> dict[str, Any]:
    return {
        "url": task._url,
        "context_id": task.context_id,
        "task_id": task.task_id,
        "counted": tuple(asdict(counted or Usage()).values()),
    }


def _mark(file: File) -> str:
    content = hashlib.sha256(file.content or b"").hexdigest()
    return digest(repr((file.name, file.media_type, file.url, content)), 16)
