"""The `Turn` that an adapter is given."""

import asyncio
import time
from concurrent.futures import Future
from functools import partial

from any2a.adapter import File, Turn
from any2a.adapter.threads import on_this_loop
from any2a.adapter.workspace import Shelf, Workspace
from any2a.server.ledger.contents import as_file
from any2a.server.ledger.starts import Start
from any2a.server.messages.intake import Incoming
from any2a.server.options import Options
from any2a.server.turns.live import LiveTask
from any2a.store import Store, StoredFile, TaskRecord


def new_turn(
    incoming: Incoming,
    start: Start,
    record: TaskRecord,
    live: LiveTask,
    store: Store,
    options: Options,
) -> Turn:
    opening, checkpoint = start.opening, start.checkpoint
    recovers = checkpoint.has_state
    prompt = f"{opening.preface}\n\n{incoming.prompt}" if opening.preface else incoming.prompt
    own = (request for request in opening.requests if request.remote_id is None)
    return Turn(
        text=incoming.content.text,
        data=incoming.content.data,
        files=incoming.content.files,
        prompt="" if opening.resumes or recovers else prompt,
        media=() if recovers else incoming.media,
        resumes=opening.resumes,
        answers=opening.answers,
        requests={request.adapter_id: request.for_adapter() for request in own},
        closing_note=opening.closing_note,
        durable=options.durable,
        recovers=recovers,
        interrupted=frozenset(checkpoint.running),
        streamed=incoming.streamed,
        caller=incoming.caller,
        metadata=incoming.metadata,
        message_id=incoming.message.message_id,
        task_id=record.task.id,
        context_id=record.task.context_id,
        conversation_key=record.conversation,
        caller_key=record.owner,
        _workspace=_workspace(incoming, start, record.conversation, live, store, options),
    )


def _workspace(
    incoming: Incoming, start: Start, key: str, live: LiveTask, store: Store, options: Options
) -> Workspace:
    loop, checkpoint = asyncio.get_running_loop(), start.checkpoint

    def fetch(file: StoredFile) -> Future[File]:
        return asyncio.run_coroutine_threadsafe(_read(store, key, file), loop)

    shelf = Shelf({file.name: partial(fetch, file) for file in start.contents.files})
    if not checkpoint.has_state:
        shelf.added = {file.name: file for file in incoming.named_files}
    return Workspace(
        start.contents.state,
        files=list(start.attached),
        shelf=shelf,
        links=dict(start.contents.links),
        remote_usage=[checkpoint.usage],
        credentials=incoming.credentials,
        hops=incoming.hops,
        hidden_tools=options.hidden_tools,
        deadline=time.monotonic() + options.limits.turn_seconds,
        loop=loop,
        report=on_this_loop(live.report),
        remote_calls=dict(checkpoint.remote_calls),
    )


async def _read(store: Store, key: str, file: StoredFile) -> File:
    if (data := await store.blob(key, file.blob)) is None:
        raise LookupError(f"The file {file.name!r} is no longer kept. It must be sent again.")
    return as_file(file, data)
