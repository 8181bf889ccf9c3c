"""The checkpoints of a durable turn."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from dataclasses import replace

from any2a.adapter.threads import running_loop
from any2a.adapter.workspace import Workspace
from any2a.server.ledger.contents import Changes
from any2a.server.ledger.durable import Step
from any2a.store import Checkpoint


class Journal:
    """Owns the list of running calls, and says when the turn can move to another process.

    Adapters call it from any thread's loop. Steps are stored one at a time, on the server's, and
    those that come during a write are stored as one.
    """

    def __init__(
        self,
        workspace: Workspace,
        last: Checkpoint,
        state_format: str,
        *,
        store: Callable[[Step], Awaitable[bool]],
        stop: Callable[[], None],
    ) -> None:
        """`store` gives False if the turn cannot go on here. `stop` is safe from any thread."""
        self._workspace = workspace
        self._store, self._stop = store, stop
        self._loop = asyncio.get_running_loop()
        self._lock = threading.RLock()
        self._writing = asyncio.Lock()
        self._running: set[str] = set()
        self._interrupted = set(last.running)
        self._state_format = state_format
        self._state: bytes | None = None
        self._stored_state: bytes | None = None
        self._stored_files: dict[str, object] = {}
        self._noted = self._stored = 0
        self._latest = self._step()
        self._leaving = self._closed = False
        workspace.checkpoint, workspace.flush = self._checkpoint, self._flush

    @property
    def latest(self) -> Step:
        """Without the state and the files that the store already has."""
        step, changes = self._latest, self._latest.changes
        state = None if changes.state is self._stored_state else changes.state
        files = [
            file for file in changes.new_files if self._stored_files.get(file.name) is not file
        ]
        return replace(step, changes=changes._replace(state=state, new_files=files))

    @property
    def can_be_set_aside(self) -> bool:
        """False if a tool of this process has stopped the turn, as only its model can retry it."""
        return self._follows_a_remote_task() or not self._running

    def leave(self, *, now: bool) -> None:
        """Hand the turn over: `now`, or as soon as that interrupts no tool and no model."""
        with self._lock:
            self._leaving = True
            if now or (self._follows_a_remote_task() and not self._runs_a_local_call()):
                self._hand_over()

    def close(self) -> None:
        """The turn ends in this process."""
        with self._lock:
            self._closed = True

    async def _checkpoint(
        self, snapshot: Callable[[], bytes], starting: str | None, ended: str | None
    ) -> None:
        with self._lock:
            self._check_still_here()
            self._state = snapshot()
            self._running -= {ended}
            self._interrupted -= {ended}
            if self._leaving and not self._runs_a_local_call():
                self._note()
                self._hand_over()
                self._check_still_here()
            self._running |= {starting} if starting is not None else set()
        await self._flush()

    async def _flush(self) -> None:
        with self._lock:
            self._check_still_here()
            self._note()
        writing = self._write(self._noted)
        if running_loop() is self._loop:
            await writing
        else:
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(writing, self._loop))
        self._check_still_here()

    async def _write(self, wanted: int) -> None:
        async with self._writing:
            if self._stored >= wanted:
                return
            with self._lock:
                noted, step = self._noted, self.latest
            if not await self._store(step):
                with self._lock:
                    self._hand_over()
                raise asyncio.CancelledError
            self._stored = noted
            if step.changes.state is not None:
                self._stored_state = step.changes.state
            self._stored_files |= {file.name: file for file in step.changes.new_files}

    def _note(self) -> None:
        self._latest = self._step()
        self._noted += 1

    def _step(self) -> Step:
        workspace = self._workspace
        changes = Changes(
            state=self._state,
            state_format=self._state_format,
            links=dict(workspace.links),
            new_files=list(workspace.shelf.added.values()),
        )
        return Step(
            changes=changes,
            running=sorted(self._running | self._interrupted),
            remote_calls=dict(workspace.remote_calls),
            attached=list(workspace.files),
            usage=workspace.total_usage,
        )

    def _follows_a_remote_task(self) -> bool:
        return not self._latest.remote_calls.keys().isdisjoint(self._latest.running)

    def _runs_a_local_call(self) -> bool:
        return not self._running.issubset(self._workspace.remote_calls)

    def _hand_over(self) -> None:
        if not (self._closed or self._workspace.handed_over):
            self._note()
            self._workspace.handed_over = True
            self._stop()

    def _check_still_here(self) -> None:
        if self._workspace.handed_over:
            raise asyncio.CancelledError
