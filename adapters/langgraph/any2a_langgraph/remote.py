"""A remote A2A agent as a LangChain tool."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.config import get_config
from langgraph.func import task
from langgraph.prebuilt import ToolRuntime
from langgraph.types import interrupt
from pydantic import BaseModel, Field, StrictBool, create_model

from any2a import Directory, RemoteAgent, RemoteTool
from any2a.adapter import RemoteStep

LINK = "any2a_link"
"""The key of a `RemoteStep.link`, in an interrupt's value and in a result's artifact."""

# A RemoteStep as plain values, which any checkpointer can restore.
_Step = dict[str, Any]
_Result = tuple[str, dict[str, str]]


def remote_tool(
    agent: str | RemoteAgent | Directory, *, name: str | None = None, description: str | None = None
) -> BaseTool:
    """A tool that sends a message to an A2A agent, or to any agent of a `Directory`.

    The name and description come from the card, which is fetched now unless both are given.
    When the agent asks for approval, the graph is interrupted with a request like
    `HumanInTheLoopMiddleware`'s. Resume it with `{"decisions": [...]}`, `True` or `False`.
    """
    remote = RemoteTool(agent, name=name, description=description)

    # A resumed tool starts again. Each send is a task, whose result is replayed, so none is
    # repeated. The whole exchange is one too, so that parallel calls keep their answers apart.

    async def send(method: Callable[..., Any], *args: Any, **kwargs: Any) -> _Step:
        return _plain(await method(*args, **kwargs))

    def send_sync(method: Callable[..., Any], *args: Any, **kwargs: Any) -> _Step:
        return _plain(method(*args, **kwargs))

    async def exchange(message: str, **options: Any) -> _Step:
        step: _Step = await task(send)(remote.call, message, **options)
        while step["approvals"]:
            step = await task(send)(remote.decide, step["link"], _ask(step))
        return step

    def exchange_sync(message: str, **options: Any) -> _Step:
        step = task(send_sync)(remote.call_sync, message, **options).result()
        while step["approvals"]:
            step = task(send_sync)(remote.decide_sync, step["link"], _ask(step)).result()
        return step

    # LangChain does not check arguments against a JSON schema. RemoteTool tells the model.

    async def call(message: str = "", runtime: ToolRuntime | None = None, **rest: Any) -> _Result:
        options = {"agent": rest.get("agent"), "links": _links(runtime, remote.name)}
        if _in_graph():
            return _result(await task(exchange)(message, **options))
        if (step := await send(remote.call, message, **options))["approvals"]:
            await remote.cancel(step["link"])
        return _result(step)

    def call_sync(message: str = "", runtime: ToolRuntime | None = None, **rest: Any) -> _Result:
        options = {"agent": rest.get("agent"), "links": _links(runtime, remote.name)}
        if _in_graph():
            return _result(task(exchange_sync)(message, **options).result())
        if (step := send_sync(remote.call_sync, message, **options))["approvals"]:
            remote.cancel_sync(step["link"])
        return _result(step)

    return StructuredTool(
        name=remote.name,
        description=remote.description,
        args_schema=remote.parameters,
        func=call_sync,
        coroutine=call,
        response_format="content_and_artifact",
    )


class _Decision(BaseModel):
    type: Literal["approve", "reject"]


def _ask(step: _Step) -> bool | Mapping[str, bool]:
    """Pause for a person. LangGraph checks the answer first, so a wrong one can be sent again."""
    approvals = step["approvals"]
    reviews = [
        {"action_name": approval["name"], "allowed_decisions": ["approve", "reject"]}
        for approval in approvals
    ]
    one_each = Field(min_length=len(approvals), max_length=len(approvals))
    decisions = create_model("Decisions", decisions=Annotated[list[_Decision], one_each])
    schema: Any = StrictBool | decisions
    request = {"action_requests": approvals, "review_configs": reviews}
    answer = interrupt(
        {**request, "text": step["text"], LINK: step["link"]}, response_schema=schema
    )
    if isinstance(answer, bool):
        return answer
    pairs = zip(approvals, answer.decisions, strict=True)
    return {approval["id"]: decision.type == "approve" for approval, decision in pairs}


def _plain(step: RemoteStep) -> _Step:
    approvals = [{"id": a.id, "name": a.tool, "args": dict(a.arguments)} for a in step.approvals]
    return {"text": step.text, "link": step.link, "approvals": approvals}


def _result(step: _Step) -> _Result:
    if step["approvals"]:
        raise RuntimeError(
            "The remote agent asked for approval, but only a graph can pause, so its task was "
            "canceled. Call this tool in a graph that has a checkpointer, or use any2a.RemoteAgent."
        )
    return step["text"], {LINK: step["link"]}


def _in_graph() -> bool:
    return "langgraph_node" in get_config().get("metadata", {})


def _links(runtime: ToolRuntime | None, tool: str) -> list[str]:
    state: Any = runtime.state if runtime else {}
    messages = state.get("messages") if isinstance(state, dict) else getattr(state, "messages", ())
    return [
        message.artifact[LINK]
        for message in messages or ()
        if isinstance(message, ToolMessage) and message.name == tool
        if isinstance(message.artifact, dict) and LINK in message.artifact
    ]
