"""Where a conversation's checkpoints live: in any2a's store, or in the owner's checkpointer."""

import asyncio
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from any2a.adapter import Turn, in_thread
from any2a_langgraph.checkpoints import Checkpoints, Encoded, Saved
from any2a_langgraph.structure import Graph
from any2a_langgraph.upgrade import upgrade

SERDE = JsonPlusSerializer()


@dataclass(kw_only=True)
class Record:
    """What any2a stores. This is a stored format: only add fields, each with a default."""

    namespaces: dict[str, Saved] = field(default_factory=dict)
    """Empty when the owner's checkpointer holds the checkpoints."""
    go_back_to: str | None = None
    """In the owner's checkpointer: the checkpoint before a turn that was undone."""

    finished: bool = False
    has_blanks: bool = False
    """Whether the history may hold a response with nothing in it, or a call with no result."""
    refused: bool = False
    """Whether the provider refused what came after the model last spoke."""
    old_response: bool = False
    """Whether the state's `structured_response` answers an earlier message."""
    last_old_message: str | None = None
    """The id of the message that the task follows, if `to_input` leaves no mark of its start."""

    paused_at: str | None = None
    pause_id: str = ""
    gates: dict[str, str] = field(default_factory=dict)
    """By waiting task, a digest of the code and the settings that made it wait."""
    asked: bool = False
    """Whether the pause is `to_answer`'s, and so its answer the graph's next input."""

    # How far a durable turn has got.
    results: dict[str, Encoded] = field(default_factory=dict)
    passed: list[str] = field(default_factory=list)
    """The tasks at breakpoints that have been decided."""
    denied: list[str | None] = field(default_factory=list)
    """The ids of the calls that were denied there."""
    interrupted: list[str] | None = None
    """The calls that a crash cut short, if it left the graph at a breakpoint."""

    received: dict[str, Any] = field(default_factory=dict)
    """The parts of the caller's message, for a remote agent that takes it over."""
    sent_files: dict[str, str] = field(default_factory=dict)
    """By path, a digest of each of a deep agent's files that the caller has."""

    def encode(self) -> bytes:
        return SERDE.dumps_typed(vars(self))[1]

    @classmethod
    def decode(cls, state: bytes) -> Self:
        stored = SERDE.loads_typed(("msgpack", state))
        if "namespaces" not in stored:
            tables = stored["checkpoints"]
            stored["namespaces"] = {ns: upgrade(each, SERDE) for ns, each in tables.items()}
            stored["has_blanks"] = True
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})


class Thread:
    """One conversation for the length of one turn: a graph, bound to its checkpoints."""

    def __init__(self, graph: Graph, turn: Turn) -> None:
        self._turn = turn
        self._id = turn.conversation_key
        self.before = turn.load(Record.decode) or Record(finished=True)
        """As the last turn left it."""
        self.record = replace(self.before, finished=False, go_back_to=None)
        """As this turn will leave it."""
        self._own = None if graph.checkpointer else Checkpoints(self.before.namespaces)
        self.saver: BaseCheckpointSaver[Any] = self._own or graph.checkpointer  # type: ignore[assignment]
        self.graph = copy(graph)
        self.graph.checkpointer = self.saver
        self.latest: RunnableConfig = {"configurable": {"thread_id": self._id, "checkpoint_ns": ""}}
        self.start = self.latest
        """Where the run starts."""
        self.previous: RunnableConfig | None = None
        """The checkpoint that the turn follows, if there is one."""

    @classmethod
    async def open(cls, graph: Graph, turn: Turn) -> Self:
        thread = cls(graph, turn)
        if thread._own is not None:
            if root := thread.before.namespaces.get(""):
                thread.previous = thread._at(root["id"])
            return thread
        thread.saver = thread.graph.checkpointer = await _usable_here(thread.saver, thread.latest)
        if (id := thread.before.go_back_to) and await thread.saver.aget_tuple(thread._at(id)):
            thread.previous = thread.start = thread._at(id)
        elif saved := await thread.saver.aget_tuple(thread.latest):
            thread.previous = thread._at(saved.checkpoint["id"])
        return thread

    @property
    def in_own_store(self) -> bool:
        return self._own is not None

    @property
    def is_whole(self) -> bool:
        """Whether the history is known to need no mending.

        The owner's checkpointer may hold more than the record knows of, after a crash.
        """
        before = self.before
        return self.in_own_store and before.finished and not (before.has_blanks or before.refused)

    def begin_anew(self) -> None:
        """For new input, which leaves behind all that the last task had open."""
        self.record = Record(sent_files=self.before.sent_files, old_response=True)

    async def claim_pause(self) -> None:
        """Mark the pause as answered before anything runs, so that no crash can repeat a tool."""
        saved = await self.saver.aget_tuple(self.latest)
        pause_id = self.before.pause_id
        if (
            saved is None
            or saved.checkpoint["id"] != self.before.paused_at
            or any(task_id == pause_id for task_id, _, _ in saved.pending_writes or ())
        ):
            raise RuntimeError(
                "The checkpointer does not hold this pause: it was answered before a crash, or "
                "the thread was changed or lost. Nothing ran. Send a new message to go on."
            )
        if not self.in_own_store:
            await self.saver.aput_writes(saved.config, [("any2a_answered", True)], pause_id)
            await self._turn.checkpoint(self.encode)

    def encode(self) -> bytes:
        namespaces = self._own.export(finished=self.record.finished) if self._own else {}
        return replace(self.record, namespaces=namespaces).encode()

    def save(self, **changes: Any) -> None:
        """End the turn. Only `changes` can leave a pause open, or a crashed run unfinished."""
        closed = replace(self.record, paused_at=None, pause_id="", gates={})
        if changes.get("interrupted") is None:
            closed = replace(closed, results={}, passed=[], denied=[], interrupted=None)
        self.record = replace(closed, **changes)
        self._turn.save(self.encode())

    async def undo(self, *, refused: bool) -> None:
        """Let the next turn go on as if this one had not been."""
        record = replace(self.before, refused=self.before.refused or refused)
        if not self.in_own_store:
            if self.previous is None:
                await self.saver.adelete_thread(self._id)
            else:
                record.go_back_to = self.previous["configurable"]["checkpoint_id"]
        self._turn.save(record.encode())

    def _at(self, checkpoint_id: str) -> RunnableConfig:
        return {"configurable": {**self.latest["configurable"], "checkpoint_id": checkpoint_id}}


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
    reads = ("get_tuple", "get_transcript", "get_delta_channel_history")
    for name in (*reads, "put", "put_writes", "delete_thread"):
        if hasattr(saver, name):
            setattr(threaded, f"a{name}", partial(in_thread, getattr(saver, name)))
    return threaded
