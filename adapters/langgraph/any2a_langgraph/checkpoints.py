"""A checkpointer for one conversation, which holds only what the next step needs."""

import threading
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)

REPLAYED = "counters_since_delta_snapshot"
"""In a checkpoint's metadata: the channels that are rebuilt from their earlier writes."""

Encoded: TypeAlias = tuple[str, bytes]
"""A value as LangGraph's serializer gives it."""


class Write(TypedDict):
    path: str
    task: str
    index: int
    channel: str
    value: Encoded


class Replay(TypedDict):
    """A `DeltaChannel`: its last snapshot, and the writes since."""

    seed: Encoded | None
    writes: list[Write]


class Saved(TypedDict):
    """The latest checkpoint of a graph or subgraph. This is a stored format, and never changed."""

    values: dict[str, Encoded]
    replays: dict[str, Replay]
    id: str
    checkpoint: Encoded
    """Without its values."""
    metadata: Encoded
    writes: list[Write]


class Checkpoints(BaseCheckpointSaver[str]):
    """Owns a conversation's checkpoints for one turn. Sync subgraphs call it from their threads."""

    def __init__(self, saved: Mapping[str, Saved]) -> None:
        super().__init__()
        self._saved = dict(saved)
        # By namespace and checkpoint. A task may finish before its checkpoint is put.
        self._early_writes: dict[tuple[str, str], list[Write]] = {}
        self._lock = threading.Lock()

    def export(self, *, finished: bool) -> dict[str, Saved]:
        """By namespace. One with a task's id in it serves only one run of a subgraph."""
        with self._lock:
            return {ns: each for ns, each in self._saved.items() if not (finished and ":" in ns)}

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        saved = self._saved.get(_namespace(config))
        if saved is None or config["configurable"].get("checkpoint_id") not in (None, saved["id"]):
            return None
        load = self.serde.loads_typed
        checkpoint = load(saved["checkpoint"])
        checkpoint["channel_values"] = {key: load(value) for key, value in saved["values"].items()}
        writes = self._loaded(in_order(saved["writes"]))
        at = _at(config, saved["id"])
        return CheckpointTuple(at, checkpoint, load(saved["metadata"]), pending_writes=writes)

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> dict[str, Any]:
        saved = self._saved.get(_namespace(config))
        histories: dict[str, Any] = {channel: {"writes": []} for channel in channels}
        for channel, replay in saved["replays"].items() if saved else ():
            if channel in histories:
                histories[channel]["writes"] = self._loaded(replay["writes"])
                if replay["seed"]:
                    histories[channel]["seed"] = self.serde.loads_typed(replay["seed"])
        return histories

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        ns, dump = _namespace(config), self.serde.dumps_typed
        with self._lock:
            last = self._saved.get(ns)
            kept = last["values"] if last else {}
            values = {
                channel: kept[channel]
                if channel in kept and channel not in new_versions
                else dump(self._whole(value, kept.get(channel)))
                for channel, value in checkpoint["channel_values"].items()
            }
            replayed: Any = metadata.get(REPLAYED) or ()
            self._saved[ns] = Saved(
                values=values,
                replays={each: replay_after(last, each) for each in replayed if each not in values},
                id=checkpoint["id"],
                checkpoint=dump({**checkpoint, "channel_values": {}}),
                metadata=dump(metadata),
                writes=self._early_writes.pop((ns, checkpoint["id"]), []),
            )
        return _at(config, checkpoint["id"])

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        ns, id = _namespace(config), config["configurable"]["checkpoint_id"]
        new = [
            Write(
                path=task_path,
                task=task_id,
                index=WRITES_IDX_MAP.get(channel, index),
                channel=channel,
                value=self.serde.dumps_typed(value),
            )
            for index, (channel, value) in enumerate(writes)
        ]
        with self._lock:
            saved = self._saved.get(ns)
            if saved and saved["id"] == id:
                self._saved[ns] = {**saved, "writes": _merged(saved["writes"], new)}
            else:
                self._early_writes[ns, id] = _merged(self._early_writes.get((ns, id), []), new)

    def get_next_version(self, current: str | None, channel: None) -> str:
        # Text, so that it compares with those of the format `langgraph/1`.
        return f"{int(str(current or 0).partition('.')[0]) + 1:032}"

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.get_tuple(config)

    async def aget_delta_channel_history(self, **arguments: Any) -> dict[str, Any]:
        return self.get_delta_channel_history(**arguments)

    async def aput(self, *arguments: Any, **named: Any) -> RunnableConfig:
        return self.put(*arguments, **named)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        self.put_writes(config, writes, task_id, task_path)

    def _loaded(self, writes: Sequence[Write]) -> list[tuple[str, str, Any]]:
        return [(w["task"], w["channel"], self.serde.loads_typed(w["value"])) for w in writes]

    def _whole(self, value: Any, before: Encoded | None) -> Any:
        """A `TranscriptChannel` gives only its new entries, but also restores from a plain list.

        The type of what it gives is private, so it is known by its fields.
        """
        if not (isinstance(value, tuple) and hasattr(value, "transcript_id")):
            return value
        change: Any = value
        earlier = self.serde.loads_typed(before) if before else []
        return [*earlier[: change.base], *(entry.value for entry in change.entries)]

    async def alist(
        self, config: RunnableConfig | None, **filters: Any
    ) -> AsyncIterator[CheckpointTuple]:
        for each in self.list(config, **filters):
            yield each

    def list(self, config: RunnableConfig | None, **filters: Any) -> Iterator[CheckpointTuple]:
        if config and not filters.get("before") and (latest := self.get_tuple(config)):
            yield latest


def replay_after(last: Saved | None, channel: str) -> Replay:
    """What rebuilds a channel in the checkpoint that follows `last`."""
    if last is None:
        return Replay(seed=None, writes=[])
    so_far = last["replays"].get(channel) or Replay(seed=last["values"].get(channel), writes=[])
    new = [write for write in in_order(last["writes"]) if write["channel"] == channel]
    return Replay(seed=so_far["seed"], writes=[*so_far["writes"], *new])


def in_order(writes: list[Write]) -> list[Write]:
    return sorted(writes, key=lambda write: (write["path"], write["task"], write["index"]))


def _merged(old: list[Write], new: list[Write]) -> list[Write]:
    """A task's output is written once. Its errors, interrupts and answers are replaced."""
    merged = {(write["task"], write["index"]): write for write in old}
    for write in new:
        if write["index"] < 0 or (write["task"], write["index"]) not in merged:
            merged[write["task"], write["index"]] = write
    return list(merged.values())


def _namespace(config: RunnableConfig) -> str:
    return str(config["configurable"].get("checkpoint_ns", ""))


def _at(config: RunnableConfig, checkpoint_id: str) -> RunnableConfig:
    place = {"thread_id": config["configurable"]["thread_id"], "checkpoint_ns": _namespace(config)}
    return {"configurable": {**place, "checkpoint_id": checkpoint_id}}
