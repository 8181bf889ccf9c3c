"""`any2a call` and `any2a task`."""

import asyncio
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from any2a.cli.arguments import Connection
from any2a.cli.exits import WAITING, WORKING
from any2a.cli.replies import follow, keep, show_answer
from any2a.cli.terminal import exit_on_remote_error, note, show, show_json
from any2a.client import RemoteAgent, RemoteAgentError, Reply, State
from any2a.client.transport.calls import checked
from any2a.wire.pauses import request_to_json


@dataclass(frozen=True)
class Caller:
    """Asks one agent one thing, and prints the outcome."""

    url: str
    connection: Connection
    folder: Path
    as_json: bool

    def call(self, message: Mapping[str, Any], context_id: str, task_id: str, wait: bool) -> None:
        """`message` holds arguments of `RemoteAgent.stream`."""
        state = State.INPUT_REQUIRED if task_id else State.COMPLETED
        after = Reply(state=state, context_id=context_id, task_id=task_id)
        with self._agent() as agent:
            if wait:
                reply = follow(agent.stream(**message, after=after), prints_text=not self.as_json)
            else:
                reply = asyncio.run(agent.submit(**message, after=after))
        if wait:
            self._finish(reply)
        elif reply.task_id:
            self._print_job(reply)
        else:
            note("The agent answered at once, and made no task.")
            self._show(reply)

    def task(self, task_id: str, action: Literal["get", "follow", "cancel"]) -> None:
        with self._agent() as agent:
            if action == "follow":
                self._finish(follow(agent.follow(task_id), prints_text=not self.as_json))
            elif action == "get":
                self._show(checked(asyncio.run(agent.get(task_id))))
            else:
                asyncio.run(agent.cancel(task_id))
                reply = asyncio.run(agent.get(task_id))
                note(f"The task is {reply.state}.")
                if self.as_json:
                    show_json(_fields(reply, []))

    @contextmanager
    def _agent(self) -> Iterator[RemoteAgent]:
        with exit_on_remote_error(), self.connection.to(self.url) as agent:
            try:
                yield agent
            except RemoteAgentError as error:
                if self.as_json:
                    fields = _fields(error.reply or Reply(), [])
                    show_json({**fields, "state": error.state, "error": str(error)})
                raise

    def _print_job(self, job: Reply) -> None:
        if self.as_json:
            show_json(_fields(job, []))
        else:
            show(job.task_id)
        note(f"Get the answer with:\n  {self._command('task', job.task_id, '--follow')}")

    def _show(self, reply: Reply) -> None:
        # The text of a task at work is provisional.
        if not self.as_json and reply.state is not State.WORKING:
            show_answer(reply)
        self._finish(reply)

    def _finish(self, reply: Reply) -> None:
        if reply.requests and not self.as_json:
            show(reply.text)
        files = [keep(file, self.folder) for file in reply.files]
        if self.as_json:
            show_json(_fields(reply, files))
        if reply.state is State.WORKING:
            command = self._command("task", reply.task_id, "--follow")
            note(f"The task is working. Wait for it with:\n  {command}")
            raise SystemExit(WORKING)
        if reply.state is not State.COMPLETED:
            command = self._command("call", "--context", reply.context_id, "--task", reply.task_id)
            note(f"The task is {reply.state}. Go on with:\n  {command} TEXT")
            raise SystemExit(WAITING)

    def _command(self, name: str, *arguments: str) -> str:
        # A query may hold a key.
        base, _, query = self.url.partition("?")
        return shlex.join(["any2a", name, f"{base}?QUERY" if query else base, *arguments])


def _fields(reply: Reply, files: list[dict[str, str]]) -> dict[str, Any]:
    return {
        "state": reply.state,
        "text": reply.text,
        "truncated": reply.truncated,
        "data": reply.data,
        "data_type": reply.data_type,
        "files": files,
        "requests": [request_to_json(request) for request in reply.requests],
        "usage": reply.usage and asdict(reply.usage),
        "metadata": dict(reply.metadata),
        "task_id": reply.task_id,
        "context_id": reply.context_id,
        "reason": reply.reason,
        "error": None,
    }
