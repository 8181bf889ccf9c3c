"""`any2a call`."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from any2a.cli.arguments import Connection
from any2a.cli.exits import WAITING
from any2a.cli.replies import follow, keep
from any2a.cli.terminal import exit_on_remote_error, note, show, show_json
from any2a.client import RemoteAgentError, Reply, State
from any2a.wire.pauses import request_to_json


def call(
    url: str,
    connection: Connection,
    message: Mapping[str, Any],
    *,
    context_id: str,
    task_id: str,
    folder: Path,
    as_json: bool,
) -> None:
    """`message` holds arguments of `RemoteAgent.stream`."""
    state = State.INPUT_REQUIRED if task_id else State.COMPLETED
    after = Reply(state=state, context_id=context_id, task_id=task_id)
    with exit_on_remote_error(), connection.to(url) as agent:
        try:
            reply = follow(agent.stream(**message, after=after), prints_text=not as_json)
        except RemoteAgentError as error:
            if as_json:
                show_json(
                    {
                        **_fields(error.reply or Reply(), []),
                        "state": error.state,
                        "error": str(error),
                    }
                )
            raise

    if reply.requests and not as_json:
        show(reply.text)
    files = [keep(file, folder) for file in reply.files]
    if as_json:
        show_json(_fields(reply, files))
    if reply.state is not State.COMPLETED:
        command = ["any2a", "call", url, "--context", reply.context_id, "--task", reply.task_id]
        note(f"The task is {reply.state}. Go on with:\n  {shlex.join(command)} TEXT")
        raise SystemExit(WAITING)


def _fields(reply: Reply, files: list[dict[str, str]]) -> dict[str, Any]:
    return {
        "state": reply.state,
        "text": reply.text,
        "data": reply.data,
        "files": files,
        "requests": [request_to_json(request) for request in reply.requests],
        "task_id": reply.task_id,
        "context_id": reply.context_id,
        "error": None,
    }
