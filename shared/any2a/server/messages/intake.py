"""Checking a caller's message."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from a2a.types import Message, Part, SendMessageConfiguration, SendMessageRequest
from a2a.types.a2a_pb2 import ROLE_USER
from a2a.utils.errors import InvalidParamsError
from google.protobuf.struct_pb2 import Struct, Value

from any2a.adapter import File, Profile
from any2a.adapter.workspace import Credentials
from any2a.server.messages.prompt import with_distinct_names, write_out
from any2a.server.options import Options
from any2a.store import Webhook
from any2a.wire import HOPS_KEY
from any2a.wire.parts import Content, read_parts, read_struct, text_part

LONGEST_ID = 256
MOST_PARTS = 1000
_MOST_MODES = 100
_LARGEST_FILE_IN_HISTORY = 64 * 1024


class Incoming(NamedTuple):
    """A message that has passed every check that needs no store."""

    request: SendMessageRequest
    caller: str | None
    credentials: Credentials | None
    """`None` if they were lost with another process."""
    content: Content
    named_files: Sequence[File]
    """Its files, by the names that the model knows."""
    prompt: str
    media: Sequence[File]
    metadata: dict[str, Any]
    hops: int
    accepts: Sequence[str]
    streamed: bool
    webhook: Webhook | None = None

    @property
    def message(self) -> Message:
        return self.request.message

    @property
    def size(self) -> int:
        """About what it adds to a conversation's state."""
        return len(self.prompt) + sum(len(file.content or b"") for file in self.media)

    @property
    def has_credentials(self) -> bool:
        return self.caller is not None or bool(self.credentials and self.credentials.token)

    def to_store(self) -> bytes:
        """The request without its webhook, which may hold a secret."""
        modes = SendMessageConfiguration(accepted_output_modes=self.accepts)
        return SendMessageRequest(
            message=self.message, configuration=modes, metadata=self.request.metadata
        ).SerializeToString()

    def for_history(self, task_id: str, context_id: str) -> Message:
        """Large files are named, not kept: every reply would carry them back to their sender."""
        message = self.message
        return Message(
            message_id=message.message_id,
            task_id=task_id,
            context_id=context_id,
            role=message.role,
            parts=[_stand_in(part) for part in message.parts],
            metadata=message.metadata if message.HasField("metadata") else None,
            extensions=message.extensions,
            reference_task_ids=message.reference_task_ids,
        )


def _stand_in(part: Part) -> Part:
    if (size := len(part.raw)) <= _LARGEST_FILE_IN_HISTORY:
        return part
    return text_part(f"[file {part.filename!r}, {part.media_type}, {size} bytes]")


def take_in(
    request: SendMessageRequest,
    caller: str | None,
    profile: Profile,
    options: Options,
    *,
    streamed: bool,
    credentials: Credentials | None,
) -> Incoming:
    message, limits = request.message, options.limits
    _check_envelope(message)
    accepts = _accepted_types(request.configuration.accepted_output_modes)
    parts = list(message.parts)
    for part in parts:
        _check_part(part)
    values = [part.data for part in parts if part.HasField("data")]
    values += [Value(struct_value=struct) for struct in _metadata_of(request, message, *parts)]
    if problem := find_excess(values, most=limits.data_values, deepest=limits.data_depth):
        raise InvalidParamsError(problem)

    content = read_parts(parts)
    files = with_distinct_names(content.files)
    prompt, media = write_out(content, files, profile, options.tool_files)
    metadata: dict[str, Any] = {}
    for struct in _metadata_of(message, request):
        metadata |= read_struct(struct)
    hops = metadata.pop(HOPS_KEY, 0)
    return Incoming(
        request=request,
        caller=caller,
        credentials=credentials,
        content=content,
        named_files=files,
        prompt=prompt,
        media=media,
        metadata=metadata,
        hops=max(hops, 0) if isinstance(hops, int) else 0,
        accepts=accepts,
        # Whoever does not wait may subscribe.
        streamed=options.stream and (streamed or request.configuration.return_immediately),
    )


def _metadata_of(*holders: SendMessageRequest | Message | Part) -> list[Struct]:
    return [each.metadata for each in holders if each.HasField("metadata")]


def _accepted_types(modes: Sequence[str]) -> list[str]:
    if not modes:
        return ["*/*"]
    if len(modes) > _MOST_MODES:
        raise InvalidParamsError(f"acceptedOutputModes can list {_MOST_MODES} types. Use '*/*'.")
    _check_media_type(max(modes, key=len))
    # Older clients write "text" for "text/*".
    return [mode if "/" in mode else f"{mode}/*" for mode in modes]


def _check_envelope(message: Message) -> None:
    if not message.message_id:
        raise InvalidParamsError("message.messageId is required. Use a new UUID for each message.")
    if message.role != ROLE_USER:
        raise InvalidParamsError("message.role must be ROLE_USER.")
    if not 1 <= len(message.parts) <= MOST_PARTS:
        raise InvalidParamsError(f"message.parts must hold from 1 to {MOST_PARTS} parts.")
    if max(len(message.message_id), len(message.context_id)) > LONGEST_ID:
        raise InvalidParamsError(f"An id can have at most {LONGEST_ID} characters.")


def _check_part(part: Part) -> None:
    if not part.WhichOneof("content"):
        raise InvalidParamsError("Each part needs one of text, raw, url or data.")
    _check_media_type(part.media_type)


def _check_media_type(media_type: str) -> None:
    if len(media_type) > LONGEST_ID:
        raise InvalidParamsError(f"A media type can have at most {LONGEST_ID} characters.")


def too_many_values(most: int) -> str:
    return f"The data has more than {most:,} values (Limits.data_values). Send it as a file."


def too_deep(deepest: int) -> str:
    return f"The data is nested more than {deepest} deep (Limits.data_depth). Send it as a file."


def find_excess(values: Iterable[Value], *, most: float, deepest: int) -> str | None:
    """What is wrong with the size of these values, found without walking more than `most`."""
    level, count, depth = list(values), 0, 0
    while level:
        depth += 1
        below: list[Value] = []
        for value in level:
            kind = value.WhichOneof("kind")
            if kind == "number_value" and not math.isfinite(value.number_value):
                return "The data has a number that is not finite. Send it as text."
            if kind not in ("struct_value", "list_value"):
                continue
            if depth > deepest:
                return too_deep(deepest)
            count += len(value.struct_value.fields) + len(value.list_value.values)
            if count > most:
                return too_many_values(int(most))
            below += value.struct_value.fields.values()
            below += value.list_value.values
        level = below
    return None
