"""Reads the checkpoints of the format `langgraph/1`, which copied `InMemorySaver`'s tables."""

from collections.abc import Mapping
from typing import Any

from langgraph.checkpoint.serde.base import SerializerProtocol

from any2a_langgraph.checkpoints import REPLAYED, Encoded, Saved, Write, replay_after


def upgrade(tables: Mapping[str, Any], serde: SerializerProtocol) -> Saved:
    """One namespace: its latest checkpoint, and those before it that a `DeltaChannel` replays."""
    blobs = {tuple(key): blob for key, blob in tables["blobs"] if blob[0] != "empty"}
    if tables["transcripts"]:
        blobs = {key: _resolved(blob, tables["transcripts"], serde) for key, blob in blobs.items()}
    saved = None
    for id, (checkpoint, metadata, _) in sorted(tables["checkpoints"].items()):
        versions = serde.loads_typed(checkpoint)["channel_versions"]
        values = {key[0]: blobs[key] for key in versions.items() if key in blobs}
        replayed = serde.loads_typed(metadata).get(REPLAYED) or ()
        saved = Saved(
            values=values,
            replays={each: replay_after(saved, each) for each in replayed if each not in values},
            id=id,
            checkpoint=checkpoint,
            metadata=metadata,
            writes=[
                Write(path=path, task=task, index=index, channel=channel, value=value)
                for (_, index), (task, channel, value, path) in tables["writes"][id]
            ],
        )
    if saved is None:
        raise ValueError("A stored namespace has no checkpoint.")
    return saved


def _resolved(blob: Encoded, transcripts: list[Any], serde: SerializerProtocol) -> Encoded:
    """A pointer into a transcript, as the list that it stands for."""
    pointer = serde.loads_typed(blob)
    if not (isinstance(pointer, tuple) and hasattr(pointer, "transcript_id")):
        return blob
    by_id = {id: (fork, entries) for id, fork, entries in transcripts}

    def read(id: str, head: int) -> list[Any]:
        fork, entries = by_id[id]
        earlier = read(fork[0], min(head, fork[1])) if fork else []
        own = range(len(earlier) + 1, head + 1)
        return [*earlier, *(serde.loads_typed(entries[number][1]) for number in own)]

    return serde.dumps_typed(read(*pointer))
