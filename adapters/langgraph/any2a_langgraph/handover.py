"""A remote A2A agent as a node."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import asdict
from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableLambda
from langgraph.config import get_config, get_stream_writer
from langgraph.func import task

from any2a import RemoteAgent, RemoteDelegate
from any2a.adapter import Data, Delta, Turn
from any2a_langchain.messages import LINK, content_of, message_files
from any2a_langgraph.calls import Calls
from any2a_langgraph.relay import Step, ask, plain_step, recoverable, recoverable_sync, waits
from any2a_langgraph.structure import Path, messages_in, path_of

if TYPE_CHECKING:
    from any2a.client import DelegateStep

REMOTE_TEXT = "any2a_text"
"""The key of a piece of a remote agent's answer, in the graph's `custom` stream."""

_EXTRAS = "any2a_answer"


def remote_agent(
    agent: str | RemoteAgent,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
) -> Runnable[Any, dict[str, Any]]:
    """A node that hands the last human message to an A2A agent, and adds its answer to `messages`.

    The options are as for `remote_tool`. The agent's approvals and questions interrupt the graph.
    """
    delegate = RemoteDelegate(agent, name=name, description=description, timeout=timeout)

    async def send(path: Path, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Step:
        async def read(call_id: str | None) -> "DelegateStep":
            return await _last(method(*args, **kwargs, call_id=call_id), path)

        return _plain(await recoverable(read))

    def send_sync(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Step:
        return _plain(recoverable_sync(partial(method, *args, **kwargs)))

    async def run(state: Any) -> dict[str, Any]:
        path = path_of(get_config()["metadata"])
        message, names = _message_for(delegate, state)
        if names and (calls := Calls.current()):
            message["files"] = [await calls.turn.file(name) for name in names]
        step = await task(send)(path, delegate.run, **message)
        while waits(step):
            step = await task(send)(path, delegate.resume, step["link"], ask(step))
        return _update(delegate, step)

    def run_sync(state: Any) -> dict[str, Any]:
        message, names = _message_for(delegate, state)
        if names and (calls := Calls.current()):
            message["files"] = [calls.turn.file_sync(name) for name in names]
        step = task(send_sync)(delegate.run_sync, **message).result()
        while waits(step):
            step = task(send_sync)(delegate.resume_sync, step["link"], ask(step)).result()
        return _update(delegate, step)

    return RunnableLambda(run_sync, run, name=delegate.name)


def received(turn: Turn) -> dict[str, Any]:
    """The parts of the caller's message. The graph has it only as it was written for a model."""
    if not (turn.data or turn.files):
        return {}
    names = [file.name for file in turn.files]
    digest = _digest(turn.prompt, len(turn.media))
    return {"digest": digest, "text": turn.text, "data": list(turn.data), "files": names}


def remote_extras(message: BaseMessage) -> dict[str, Any]:
    """What a remote agent's answer held besides text and files, as arguments of `Answer`."""
    extras = dict(message.response_metadata.get(_EXTRAS, {}))
    if parts := extras.pop("parts", None):
        extras["data"] = [Data(**part) for part in parts]
    return extras


def _message_for(delegate: RemoteDelegate, state: Any) -> tuple[dict[str, Any], list[str]]:
    """The arguments of `run`, and the names of the conversation's files that go with them."""
    messages = convert_to_messages(messages_in(state))
    asked = next((m for m in reversed(messages) if isinstance(m, HumanMessage)), None)
    if asked is None:
        raise ValueError(f"The node {delegate.name} needs a state with a human message.")
    own = (m.response_metadata for m in messages if m.name == delegate.name)
    links = [metadata[LINK] for metadata in own if LINK in metadata]
    text, files = str(asked.text), message_files(asked)
    calls = Calls.current()
    parts = calls.thread.record.received if calls else {}
    # What an earlier node has edited out of the message must not be sent either.
    if parts.get("digest") == _digest(text, len(files)):
        return {"text": parts["text"], "data": parts["data"], "links": links}, parts["files"]
    return {"text": text, "files": files, "links": links}, []


async def _last(steps: "AsyncGenerator[Delta | DelegateStep, None]", path: Path) -> "DelegateStep":
    write = get_stream_writer()
    async with aclosing(steps):
        async for step in steps:
            if not isinstance(step, Delta):
                return step
            write({REMOTE_TEXT: step.text, "path": path})
    raise RuntimeError("The remote agent's stream ended with no answer.")


def _plain(step: "DelegateStep") -> Step:
    answer = step.answer
    data = answer.data
    typed = isinstance(data, list) and data and all(isinstance(part, Data) for part in data)
    extras = {
        "data": None if typed else data,
        "parts": [asdict(part) for part in data] if typed else [],
        "truncated": answer.truncated,
        "metadata": dict(answer.metadata),
    }
    content = content_of(answer.text, answer.files)
    return {**plain_step(step.text, step.link, step.requests), "content": content, _EXTRAS: extras}


def _update(delegate: RemoteDelegate, step: Step) -> dict[str, Any]:
    metadata = {LINK: step["link"], _EXTRAS: step[_EXTRAS]}
    answer = AIMessage(step["content"], name=delegate.name, response_metadata=metadata)
    return {"messages": [answer]}


def _digest(text: str, files: int) -> str:
    return sha256(f"{files} {text}".encode(errors="replace")).hexdigest()
