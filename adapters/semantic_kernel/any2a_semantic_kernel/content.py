"""Semantic Kernel's content: to and from the form of chat completions, and as files."""

from ast import literal_eval
from pathlib import PurePath
from typing import Any

from pydantic import AnyUrl
from semantic_kernel.contents import AudioContent, ChatMessageContent, ImageContent, TextContent
from semantic_kernel.contents.binary_content import BinaryContent
from semantic_kernel.contents.function_call_content import FunctionCallContent
from semantic_kernel.contents.function_result_content import FunctionResultContent

from any2a.adapter import File, Turn, file_name


def calls_in(message: ChatMessageContent) -> list[FunctionCallContent]:
    return [item for item in message.items if isinstance(item, FunctionCallContent)]


def is_round(stored: dict[str, Any]) -> bool:
    return stored["role"] == "tool" or "tool_calls" in stored


def as_stored(message: ChatMessageContent) -> dict[str, Any]:
    """Metadata can hold the KernelArguments, secrets included. Only a call's is needed again."""
    stored = message.to_dict()
    if "tool_calls" in stored:  # Then it has left out all else.
        said = [item for item in message.items if not isinstance(item, FunctionCallContent)]
        stored |= message.model_copy(update={"items": said}).to_dict()
        for call, fields in zip(calls_in(message), stored["tool_calls"], strict=True):
            metadata = {key: str(value) for key, value in call.metadata.items()}
            fields |= {"index": call.index, "metadata": metadata}
    elif "tool_call_id" in stored:
        result: Any = message.items[0]
        stored |= {"name": result.name, "content": str(result)}
    return stored


def as_message(stored: dict[str, Any]) -> ChatMessageContent:
    content, name = stored["content"], stored.get("name")
    if stored["role"] == "tool":
        id = stored["tool_call_id"] or "unknown"
        return FunctionResultContent(id=id, name=name, result=content).to_chat_message_content()
    parts = [{"text": content}] if isinstance(content, str) else content
    items = [*map(_item, parts), *map(_call, stored.get("tool_calls", ()))]
    return ChatMessageContent(stored["role"], items=items, name=name)


def as_input(stored: dict[str, Any]) -> str | ChatMessageContent:
    """A user's plain text goes to an agent as a string, as its owner would pass it."""
    is_plain = stored["role"] == "user" and "name" not in stored
    content = stored["content"]
    return content if is_plain and isinstance(content, str) else as_message(stored)


def _item(part: dict[str, Any]) -> Any:
    if "text" in part:
        return TextContent(text=part["text"])
    kind = {"image_url": ImageContent, "audio_url": AudioContent}.get(part["type"], BinaryContent)
    (url,) = part[part["type"]].values()
    # It would look for anything but a URL on this machine's disk.
    return kind(data_uri=url) if url.startswith("data:") else kind(uri=str(AnyUrl(url)))


def _call(fields: dict[str, Any]) -> FunctionCallContent:
    call = FunctionCallContent(**fields, **fields["function"])
    # Gemini's thought signature is bytes, which are stored as a Python literal.
    if (signature := call.metadata.get("thought_signature", "")).startswith(("b'", 'b"')):
        call.metadata["thought_signature"] = literal_eval(signature)
    return call


def without_files(result: object, tool: str, turn: Turn) -> object:
    """A function's result for the model. Its files go to the caller."""
    if isinstance(result, list | tuple) and any(isinstance(i, BinaryContent) for i in result):
        return [without_files(item, tool, turn) for item in result]
    if not isinstance(result, BinaryContent):
        return result
    name = PurePath(str(result.uri or "")).name or file_name(tool, result.mime_type)
    if result.can_read:
        turn.attach(File(name, bytes(result.data), media_type=result.mime_type))
    else:
        turn.attach(File(name, url=str(result.uri)))
    return f"The file {name} goes to the user with your answer."
