"""A remote A2A agent as a Semantic Kernel plugin."""

from collections.abc import Awaitable, Callable
from typing import Any
from zlib import crc32

from semantic_kernel import Kernel
from semantic_kernel.contents import FunctionResultContent
from semantic_kernel.filters import AutoFunctionInvocationContext, FilterTypes
from semantic_kernel.functions import KernelArguments, KernelFunction, kernel_function

from any2a import Directory, RemoteAgent, RemoteTool

_TOOL = "__any2a_remote__"
_LINKS = "any2a_links"
_LINK = "any2a_link"
_LONGEST_NAME = 64
_MOST_DENIALS = 10


def remote_tool(
    agent: str | RemoteAgent | Directory, *, name: str | None = None, description: str | None = None
) -> object:
    """A plugin that sends a message to an A2A agent, or to any agent of a `Directory`.

    The name and description come from the card, which is fetched now unless both are given.
    Outside an any2a server nobody can be asked for an approval, so each is denied.
    """
    return _RemotePlugin(RemoteTool(agent, name=name, description=description))


class _RemotePlugin:
    def __init__(self, tool: RemoteTool) -> None:
        # Each needs a plugin name of its own, and a model sees "plugin-function" as one name.
        self.name, function_name = tool.name.replace("-", "_"), tool.name
        if len(f"{self.name}-{function_name}") > _LONGEST_NAME:
            self.name = f"{crc32(tool.name.encode()):08x}"
            function_name = tool.name[: _LONGEST_NAME - len(self.name) - 1]
        self.description = tool.description

        async def ask(message: str, arguments: KernelArguments, agent: str | None = None) -> str:
            return await _call_denying(tool, message, agent, arguments.get(_LINKS, []))

        self.ask = kernel_function(ask, function_name, tool.description)
        setattr(self.ask, _TOOL, tool)
        # The decorator can read only a signature. The MCP plugins set their schemas this way too.
        self.ask.__kernel_function_parameters__ = _parameters(tool)  # type: ignore[attr-defined]

    def added_to_kernel(self, kernel: Kernel) -> None:
        if all(known is not _remember for _, known in kernel.auto_function_invocation_filters):
            kernel.add_filter(FilterTypes.AUTO_FUNCTION_INVOCATION, _remember)


def _parameters(tool: RemoteTool) -> list[dict[str, Any]]:
    required = tool.parameters["required"]
    return [
        {"name": name, "schema_data": schema, "is_required": name in required, "type_object": str}
        for name, schema in tool.parameters["properties"].items()
    ] + [{"name": "arguments", "include_in_function_choices": False}]


def remote_behind(function: KernelFunction) -> RemoteTool | None:
    return getattr(getattr(function, "method", None), _TOOL, None)


async def _call_denying(tool: RemoteTool, message: str, agent: str | None, links: list[str]) -> str:
    step = await tool.call(message, agent=agent, links=links)
    denied: list[str] = []
    for _ in range(_MOST_DENIALS):
        if not step.approvals:
            break
        denied += [approval.tool for approval in step.approvals]
        step = await tool.decide(step.link, False)
    outcome = "It kept asking." if step.approvals else "It then said:"
    if step.approvals:
        step = await tool.cancel(step.link)
    links.append(step.link)
    if not denied:
        return step.text
    return (
        f"The agent needed a person's approval for {', '.join(dict.fromkeys(denied))}. Nobody can "
        f"be asked from here, so that was denied and did not run. {outcome} {step.text}"
    )


async def _remember(
    context: AutoFunctionInvocationContext,
    next: Callable[[AutoFunctionInvocationContext], Awaitable[None]],
) -> None:
    """Keep the remote conversation in the chat history, which only a filter can see."""
    if remote_behind(context.function) is None:
        return await next(context)
    links = context.arguments[_LINKS] = [
        item.metadata[_LINK]
        for message in context.chat_history or ()
        for item in message.items
        if isinstance(item, FunctionResultContent)
        and _LINK in item.metadata
        and item.function_name == context.function.name
    ]
    await next(context)
    if links and context.function_result:
        context.function_result.metadata = {_LINK: links[-1]}
    return None
