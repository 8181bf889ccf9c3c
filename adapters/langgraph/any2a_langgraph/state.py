"""Where a conversation's checkpoints live: in any2a's store, or in the owner's checkpointer."""

import asyncio
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self
from uuid import uuid4

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from any2a.adapter import Turn, in_thread
from any2a_langgraph.calls import Graph

_SERDE = JsonPlusSerializer()


@dataclass(frozen=True, kw_only=True)
class _Record:
    """What any2a stores. This is a stored format: only add fields, each with a default."""

    checkpoints: dict[str, Any] = field(default_factory=dict)
    """By namespace. Empty when the owner's checkpointer holds them."""
    finished: bool = False
    paused_at: str | None = None
    pause_id: str = ""
    go_back_to: str | None = None
    """The checkpoint before a turn that was undone."""
    old_response: bool = False
    """At a pause: whether the state's `structured_response` answers an earlier message."""

    def encode(self) -> bytes:
        return _SERDE.dumps_typed(vars(self))[1]

    @classmethod
    def decode(cls, state: bytes) -> Self:
        return cls(**_SERDE.loads_typed(("msgpack", state)))


class Thread:
    """One conversation for the length of one turn: a graph, bound to its checkpoints."""

    def __init__(self, graph: Graph, turn: Turn) -> None:
        self._turn = turn
        self._id = turn.conversation_key
        self._memory = None if graph.checkpointer else InMemorySaver(serde=_SERDE)
        self._record = turn.load(self._restore) or _Record(finished=True)
        self.saver: BaseCheckpointSaver[Any] = self._memory or graph.checkpointer  # type: ignore[assignment]
        self.graph = copy(graph)
        self.graph.checkpointer = self.saver
        self.latest: RunnableConfig = {"configurable": {"thread_id": self._id, "checkpoint_ns": ""}}
        self.start = self.latest
        """Where the run starts."""
        self.previous: RunnableConfig | None = None
        """The checkpoint that the turn follows, if there is one."""
        # The owner's checkpointer may hold more than the record knows of, after a crash.
        self.finished = self._record.finished and self._memory is not None
        self.old_response = self._record.old_response

    @classmethod
    async def open(cls, graph: Graph, turn: Turn) -> Self:
        thread = cls(graph, turn)
        if thread._memory is not None:
            if ids := thread._memory.storage[thread._id][""]:
                thread.previous = thread._at(max(ids))
            return thread
        thread.saver = thread.graph.checkpointer = await _usable_here(thread.saver, thread.latest)
        if (id := thread._record.go_back_to) and await thread.saver.aget_tuple(thread._at(id)):
            thread.previous = thread.start = thread._at(id)
        elif saved := await thread.saver.aget_tuple(thread.latest):
            thread.previous = thread._at(saved.checkpoint["id"])
        return thread

    async def claim_pause(self) -> None:
        """Mark the pause as answered before anything runs, so that no crash can repeat a tool."""
        saved = await self.saver.aget_tuple(self.latest)
        pause_id = self._record.pause_id
        if (
            saved is None
            or saved.checkpoint["id"] != self._record.paused_at
            or any(task_id == pause_id for task_id, _, _ in saved.pending_writes or ())
        ):
            raise RuntimeError(
                "The checkpointer does not hold this pause: it was answered before a crash, or "
                "the thread was changed or lost. Nothing ran. Send a new message to go on."
            )
        await self.saver.aput_writes(saved.config, [("any2a_answered", True)], pause_id)

    def save(
        self, *, finished: bool = False, paused_at: str | None = None, old_response: bool = False
    ) -> None:
        record = _Record(
            checkpoints=_export(self._memory, self._id, finished) if self._memory else {},
            finished=finished,
            paused_at=paused_at,
            pause_id=str(uuid4()) if paused_at else "",
            old_response=old_response,
        )
        self._turn.save(record.encode())

    async def undo(self) -> None:
        """Let the next turn go on as if this one had not been."""
        if self._memory is not None:
            return
        if self.previous is None:
            await self.saver.adelete_thread(self._id)
        else:
            checkpoint_id = self.previous["configurable"]["checkpoint_id"]
            self._turn.save(_Record(go_back_to=checkpoint_id).encode())

    def _at(self, checkpoint_id: str) -> RunnableConfig:
        return {"configurable": {**self.latest["configurable"], "checkpoint_id": checkpoint_id}}

    def _restore(self, state: bytes) -> _Record:
        record = _Record.decode(state)
        if self._memory is not None:
            _import(self._memory, self._id, record.checkpoints)
        return record


async def _usable_here(
    saver: BaseCheckpointSaver[Any], config: RunnableConfig
) -> BaseCheckpointSaver[Any]:
    """The checkpointer, or a copy that calls its sync methods in threads.

    That serves a sync one, such as `SqliteSaver`, and an async one that belongs to another loop.
    """
    home = getattr(saver, "loop", None)
    if home is None or home is asyncio.get_running_loop() or not home.is_running():
        with suppress(NotImplementedError):
            # Only a call tells. This namespace is empty, so the call is cheap.
            await saver.aget_tuple(
                {"configurable": {**config["configurable"], "checkpoint_ns": "?"}}
            )
            return saver
    threaded = copy(saver)
    for name in ("get_tuple", "get_transcript", "put", "put_writes", "delete_thread"):
        setattr(threaded, f"a{name}", partial(in_thread, getattr(saver, name)))
    return threaded


def _export(saver: InMemorySaver, thread: str, finished: bool) -> dict[str, Any]:
    """What later turns need of each namespace, so that a state grows only with its messages."""
    exported = {}
    for ns, stored in saver.storage[thread].items():
        # A namespace with a task id in it serves one run of a subgraph.
        if not stored or (finished and ":" in ns):
            continue
        versions = _needed_versions(stored)
        exported[ns] = {
            "checkpoints": {id: stored[id] for id in versions},
            "writes": {id: list(saver.writes[thread, ns, id].items()) for id in versions},
            "blobs": [
                (key, saver.blobs[thread, ns, *key])
                for key in {key for channels in versions.values() for key in channels.items()}
                if (thread, ns, *key) in saver.blobs
            ],
            "transcripts": [
                (key[2], fork, saver.transcript_entries.get(key, {}))
                for key, fork in saver.transcripts.items()
                if key[1] == ns
            ],
        }
    return exported


def _needed_versions(stored: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By checkpoint, the channels to keep: all of the latest, and what a `DeltaChannel` replays.

    Such a channel is rebuilt from the writes since its last snapshot, which resets its counter.
    """
    needed: dict[str, dict[str, Any]] = {}
    id, replayed = max(stored), None
    while id in stored and replayed != set():
        checkpoint, metadata, parent = stored[id]
        versions = _SERDE.loads_typed(checkpoint)["channel_versions"]
        needed[id] = {k: v for k, v in versions.items() if replayed is None or k in replayed}
        counted = set(_SERDE.loads_typed(metadata).get("counters_since_delta_snapshot", ()))
        id, replayed = parent, counted if replayed is None else replayed & counted
    return needed


def _import(saver: InMemorySaver, thread: str, exported: dict[str, Any]) -> None:
    for ns, tables in exported.items():
        saver.storage[thread][ns] = tables["checkpoints"]
        for id, writes in tables["writes"].items():
            saver.writes[thread, ns, id] = {tuple(key): write for key, write in writes}
        for (channel, version), blob in tables["blobs"]:
            saver.blobs[thread, ns, channel, version] = blob
        for id, fork, entries in tables["transcripts"]:
            saver.transcripts[thread, ns, id] = tuple(fork) if fork else None
            saver.transcript_entries[thread, ns, id] = entries
