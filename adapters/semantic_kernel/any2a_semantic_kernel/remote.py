"""A remote A2A agent as a Semantic Kernel plugin."""

from contextvars import ContextVar
from typing import Any
from zlib import crc32

from semantic_kernel import Kernel
from semantic_kernel.filters import FilterTypes
from semantic_kernel.functions import KernelFunction, kernel_function

from any2a import Directory, RemoteAgent, RemoteTool
from any2a.adapter import call_unattended

_TOOL = "__any2a_remote__"
_LINK = "any2a_link"
_LONGEST_NAME = 64
# Not a parameter: the connectors for Gemini and Anthropic show the model even hidden ones.
_links: ContextVar[list[str]] = ContextVar("any2a_links")


def remote_tool(
    agent: str | RemoteAgent | Directory,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
) -> object:
    """A plugin that sends a message to an A2A agent, or to any agent of a `Directory`.

    The name and description come from the card, which is fetched now unless both are given.
    Outside an any2a server nobody can be asked for an approval, so each is denied.
    """
    return _RemotePlugin(RemoteTool(agent, name=name, description=description, timeout=timeout))


class _RemotePlugin:
    def __init__(self, tool: RemoteTool) -> None:
        # A model sees "plugin-function" as one name, and Gemini "plugin__function".
        self.name, function_name = tool.name.replace("-", "_"), tool.name
        if len(f"{self.name}-{function_name}") > _LONGEST_NAME or "__" in f"{self.name}_":
            digest = f"{crc32(tool.name.encode()):08x}"
            self.name = digest if digest[0].isalpha() else f"a{digest}"
            function_name = tool.name[: _LONGEST_NAME - len(self.name) - 1]
        self.description = tool.description

        async def ask(**arguments: Any) -> str:
            return await call_unattended(tool, arguments, _links.get([]))

        self.ask = kernel_function(ask, function_name, tool.description)
        setattr(self.ask, _TOOL, tool)
        # The decorator can read only a signature. The MCP plugins set their schemas this way too.
        self.ask.__kernel_function_parameters__ = [  # type: ignore[attr-defined]
            {
                "name": name,
                "schema_data": schema,
                "is_required": name in tool.parameters["required"],
            }
            for name, schema in tool.parameters["properties"].items()
        ]

    def added_to_kernel(self, kernel: Kernel) -> None:
        if all(known is not _remember for _, known in kernel.auto_function_invocation_filters):
            kernel.add_filter(FilterTypes.AUTO_FUNCTION_INVOCATION, _remember)


def remote_behind(function: KernelFunction) -> RemoteTool | None:
    return getattr(getattr(function, "method", None), _TOOL, None)


async def _remember(context: Any, next: Any) -> None:
    """Keep the remote conversation in the chat history, which only a filter can see."""
    if remote_behind(context.function) is None:
        await next(context)
        return
    # Otherwise an argument of the agent's own with such a name would be sent.
    for name in {"files", "data"} - context.function_call_content.to_kernel_arguments().keys():
        context.arguments.pop(name, None)
    links = [
        item.metadata[_LINK]
        for message in context.chat_history or ()
        for item in message.items
        if _LINK in item.metadata and item.function_name == context.function.name
    ]
    _links.set(links)
    await next(context)
    if links and context.function_result:
        context.function_result.metadata = {_LINK: links[-1]}
