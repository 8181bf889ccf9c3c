"""A remote A2A agent as a tool in a graph."""

from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.config import get_config
from langgraph.func import task
from langgraph.prebuilt import ToolRuntime

from any2a import Directory, RemoteAgent, RemoteTool
from any2a.adapter import RemoteStep
from any2a_langchain.messages import LINK
from any2a_langgraph.calls import PICKS_UP
from any2a_langgraph.relay import Step, ask, plain_step, recoverable, recoverable_sync, waits
from any2a_langgraph.structure import messages_in

_Result = tuple[str, dict[str, str]]


def remote_tool(
    agent: str | RemoteAgent | Directory,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
) -> BaseTool:
    """A tool that sends a message, files and data to an A2A agent, or to any of a `Directory`.

    The name and description come from the card, which is fetched now unless both are given.
    When the agent asks for approval, the graph is interrupted with a request like
    `HumanInTheLoopMiddleware`'s. Resume it with `{"decisions": [...]}`, `True` or `False`.
    """
    remote = RemoteTool(agent, name=name, description=description, timeout=timeout)

    # The whole exchange is a task too, so that parallel calls keep their answers apart. Stored
    # pauses know these tasks by their names.

    async def send(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Step:
        return _plain(await recoverable(partial(method, *args, **kwargs)))

    def send_sync(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Step:
        return _plain(recoverable_sync(partial(method, *args, **kwargs)))

    async def exchange(message: str, **options: Any) -> Step:
        step: Step = await task(send)(remote.call, message, **options)
        while waits(step):
            step = await task(send)(remote.decide, step["link"], ask(step))
        return step

    def exchange_sync(message: str, **options: Any) -> Step:
        step = task(send_sync)(remote.call_sync, message, **options).result()
        while waits(step):
            step = task(send_sync)(remote.decide_sync, step["link"], ask(step)).result()
        return step

    def options_of(arguments: dict[str, Any], runtime: ToolRuntime | None) -> dict[str, Any]:
        # LangChain does not check arguments against a JSON schema. RemoteTool tells the model.
        known = {key: arguments.get(key) for key in ("agent", "files", "data")}
        return {**known, "links": _links(runtime, remote.name)}

    async def call(message: str = "", runtime: ToolRuntime | None = None, **rest: Any) -> _Result:
        options = options_of(rest, runtime)
        if _in_graph():
            return _result(await task(exchange)(message, **options))
        if waits(step := _plain(await remote.call(message, **options))):
            await remote.cancel(step["link"])
        return _result(step)

    def call_sync(message: str = "", runtime: ToolRuntime | None = None, **rest: Any) -> _Result:
        options = options_of(rest, runtime)
        if _in_graph():
            return _result(task(exchange_sync)(message, **options).result())
        if waits(step := _plain(remote.call_sync(message, **options))):
            remote.cancel_sync(step["link"])
        return _result(step)

    return StructuredTool(
        name=remote.name,
        description=remote.description,
        args_schema=remote.parameters,
        func=call_sync,
        coroutine=call,
        response_format="content_and_artifact",
        metadata={PICKS_UP: True},
    )


def _plain(step: RemoteStep) -> Step:
    return plain_step(step.text, step.link, step.approvals)


def _result(step: Step) -> _Result:
    if waits(step):
        raise RuntimeError(
            "The remote agent asked for approval, but only a graph can pause, so its task was "
            "canceled. Call this tool in a graph that has a checkpointer, or use any2a.RemoteAgent."
        )
    return step["text"], {LINK: step["link"]}


def _in_graph() -> bool:
    return "langgraph_node" in get_config().get("metadata", {})


def _links(runtime: ToolRuntime | None, tool: str) -> list[str]:
    return [
        message.artifact[LINK]
        for message in messages_in(runtime and runtime.state)
        if isinstance(message, ToolMessage) and message.name == tool
        if isinstance(message.artifact, dict) and LINK in message.artifact
    ]
