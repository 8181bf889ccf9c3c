"""How a turn becomes a graph's input, and its output an answer, unless the owner says."""

import mimetypes
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any
from uuid import uuid4

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)
from langgraph.constants import START
from langgraph.graph.state import CompiledStateGraph

from any2a.adapter import Answer, File, Turn
from any2a_langgraph.calls import Graph

MEDIA_TYPES = ("image/*", "application/pdf")
_FROM_CALLER = "any2a-"  # Starts the id of a caller's message, and so marks where a turn begins.


def default_to_input(graph: Graph) -> Callable[[Turn], Any]:
    if isinstance(graph, CompiledStateGraph):
        keys = list(graph.builder.schemas[graph.builder.input_schema])
        if "messages" in keys:
            return to_messages
        example = f"{{{next(iter(keys), 'question')!r}: turn.prompt}}"
    elif getattr(graph.channels.get(START), "UpdateType", None) in (str, "str", Any):
        return lambda turn: turn.prompt
    else:
        example = "..."
    raise ValueError(
        "This graph takes neither `messages` nor a string. Say how to make its input: "
        f"LangGraphAdapter(graph, to_input=lambda turn: {example})."
    )


def default_to_answer(graph: Graph) -> Callable[[Any], Any]:
    if isinstance(graph, CompiledStateGraph):
        keys = list(graph.builder.schemas[graph.builder.output_schema])
        # With no output schema the output is the whole state, which may be private.
        if "messages" not in keys and graph.builder.output_schema is graph.builder.state_schema:
            raise ValueError(
                "This graph has neither `messages` nor an output_schema. Say what callers get: "
                f"LangGraphAdapter(graph, to_answer=lambda state: state[{keys[-1]!r}])."
            )
    return _from_output


def to_messages(turn: Turn) -> dict[str, Any]:
    text = [{"type": "text", "text": turn.prompt}] if turn.prompt else []
    blocks: list[Any] = [*text, *map(_to_block, turn.media)]
    content = blocks if turn.media else turn.prompt
    return {"messages": [HumanMessage(content, id=f"{_FROM_CALLER}{uuid4()}")]}


def _to_block(file: File) -> dict[str, Any]:
    kind = file.media_type.partition("/")[0]
    return {
        "type": kind if kind in ("image", "audio", "video") else "file",
        "base64": b64encode(file.content or b"").decode(),
        "mime_type": file.media_type,
        "extras": {"filename": file.name},
    }


def has_same_response(output: Any, before: Any) -> bool:
    """A state keeps an earlier turn's `structured_response` until something replaces it."""
    match output, before:
        case {"structured_response": now}, {"structured_response": old}:
            return now is old
    return False


def files_so_far(output: Any) -> Sequence[File]:
    """The files in the output of a turn that was cut short."""
    answer = _from_output(output)
    return answer.files if isinstance(answer, Answer) else ()


def _from_output(output: Any) -> Any:
    match output:
        case {"messages": list(history), **rest}:
            return _from_messages(history, rest.get("structured_response"))
        # As data, messages would show the caller the instructions and the tools' results.
        case BaseMessage():
            return _from_messages([output], None)
        case [*history] if any(isinstance(message, BaseMessage) for message in history):
            return _from_messages(history, None)
    return output


def _from_messages(history: list[Any], data: Any) -> Answer:
    newest_first = (convert_to_messages([message])[0] for message in reversed(history))
    new = list(takewhile(lambda m: not (m.id or "").startswith(_FROM_CALLER), newest_first))
    # A tool has the last word when the graph ends on it, as with return_direct.
    last = next((m for m in new if isinstance(m, AIMessage | ToolMessage)), AIMessage(""))
    blocks: list[Any] = []
    for message in takewhile(lambda m: not isinstance(m, HumanMessage), new):
        if isinstance(message, ToolMessage):
            artifact = message.artifact
            blocks[:0] = artifact if isinstance(artifact, list) else [artifact]
    files = list(_files([*blocks, *last.content_blocks]))
    return Answer(str(last.text) if data is None else "", data=data, files=files)


def _files(blocks: Iterable[Any]) -> Iterator[File]:
    for block in blocks:
        if isinstance(block, Mapping) and block.get("type") in ("image", "audio", "video", "file"):
            media_type = block.get("mime_type") or ""
            name = block.get("filename") or block.get("extras", {}).get("filename")
            name = name or block["type"] + (mimetypes.guess_extension(media_type) or "")
            if "base64" in block:
                yield File(name, b64decode(block["base64"]), media_type=media_type)
            elif "url" in block:
                yield File(name, url=block["url"], media_type=media_type)
