"""How a turn becomes a graph's input, and its output an answer, unless the owner says."""

from base64 import b64decode
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from itertools import chain, takewhile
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
from any2a_langchain.messages import artifact_files, human_message, message_files
from any2a_langgraph.handover import remote_extras
from any2a_langgraph.structure import Graph

# Where a deep agent puts what does not fit its model: tools' results, and old messages.
_SCRATCH_FOLDERS = ("/large_tool_results/", "/conversation_history/")
_FROM_CALLER = "any2a-"  # Starts the id of a caller's message, and so marks where a turn begins.
_NOTHING_SAID = AIMessage("")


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
    return {"messages": [human_message(turn, id=f"{_FROM_CALLER}{uuid4()}")]}


def answers_with_messages(graph: Graph) -> bool:
    builder = graph.builder if isinstance(graph, CompiledStateGraph) else None
    return builder is not None and "messages" in builder.schemas[builder.output_schema]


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
    last = next((m for m in new if isinstance(m, AIMessage | ToolMessage)), _NOTHING_SAID)
    results = takewhile(lambda m: not isinstance(m, HumanMessage), new)
    made = [list(artifact_files(m)) for m in results if isinstance(m, ToolMessage)]
    files = [*chain.from_iterable(reversed(made)), *message_files(last)]
    if data is not None:
        return Answer(data=data, files=files)
    return Answer(str(last.text), files=files, **remote_extras(last))


def written_files(output: Any, sent: Mapping[str, str]) -> tuple[list[File], dict[str, str]]:
    """A deep agent's files that differ from those `sent` before, and the digests of all."""
    held = output.get("files") or {} if isinstance(output, Mapping) else {}
    contents = {p: _content(file) for p, file in held.items() if not p.startswith(_SCRATCH_FOLDERS)}
    digests = {path: sha256(content).hexdigest() for path, content in contents.items()}
    new = [path for path in contents if digests[path] != sent.get(path)]
    return [File(path.strip("/").replace("/", "_"), contents[path]) for path in new], digests


def _content(file: Any) -> bytes:
    match file:
        case {"content": str(text), "encoding": "base64"}:
            return b64decode(text)
        case {"content": list(lines)}:
            return "\n".join(lines).encode()
        case {"content": str(text)} | str(text):
            return text.encode()
    raise TypeError("send_files= needs a state whose `files` are as a deep agent's.")
