"""MCP plugins: their connections, and the event loop that each belongs to."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

from semantic_kernel import Kernel
from semantic_kernel.connectors.mcp import MCPPluginBase
from semantic_kernel.functions import KernelPlugin

from any2a.adapter import call_function


class McpPlugins:
    """A kernel copies a plugin's functions when it is added, and keeps no hold of the plugin.

    So one that was not connected by then is an empty name, for this class to fill.
    """

    def __init__(self, plugins: Sequence[MCPPluginBase]) -> None:
        is_list = isinstance(plugins, Sequence)
        if not (is_list and all(isinstance(plugin, MCPPluginBase) for plugin in plugins)):
            raise TypeError("mcp_plugins= takes a list of MCP plugins. Pass [MCPStdioPlugin(...)].")
        self._plugins = plugins
        self._loaded: list[tuple[MCPPluginBase, KernelPlugin]] = []
        self._connections = AsyncExitStack()

    async def connect(self, kernel: Kernel) -> None:
        """Plugins that are in no kernel yet count as part of this one."""
        for plugin in self._plugins:
            if _connection(plugin) is None:
                await _connect(plugin)
                self._connections.push_async_callback(plugin.close)
            plugin.added_to_kernel(plugin.kernel or kernel)
        self._loaded = [(mcp, KernelPlugin.from_object(mcp.name, mcp)) for mcp in self._plugins]

    def fill(self, kernel: Kernel, **fields: object) -> Kernel:
        """A copy of the kernel, with the functions of its MCP plugins and with `fields`."""
        loaded = {
            mcp.name: functions
            for mcp, functions in self._loaded
            if mcp.kernel is kernel or mcp.name in kernel.plugins
        }
        return kernel.model_copy(update={"plugins": kernel.plugins | loaded, **fields})

    async def aclose(self) -> None:
        """End the connections made here. An owner closes their own."""
        await self._connections.aclose()


async def _connect(plugin: MCPPluginBase) -> None:
    # connect() never reports a server that fails to start: it returns, or waits for ever.
    connecting = asyncio.create_task(plugin.connect())
    await asyncio.sleep(0)
    connection = _connection(plugin) or connecting
    try:
        await asyncio.wait([connecting, connection], return_when=asyncio.FIRST_COMPLETED)
        if plugin.session is None:
            await connection
    except asyncio.CancelledError:
        connection.cancel()
        raise
    except Exception as error:
        raise ConnectionError(
            f"Cannot connect the MCP plugin {plugin.name!r}. Check its command or URL."
        ) from error
    finally:
        connecting.cancel()


def _connection(plugin: MCPPluginBase) -> asyncio.Task[None] | None:
    """The task that holds the plugin's connection. Nothing public tells of its loop or its end."""
    task: asyncio.Task[None] | None = getattr(plugin, "_current_task", None)
    return task if task and not task.done() else None


async def call_on_its_loop(method: Any, arguments: Mapping[str, Any]) -> object:
    """Call a function. An MCP session works only on the loop that connected it."""
    calling = call_function(method, arguments)
    plugin = getattr(getattr(method, "func", None), "__self__", None)
    if isinstance(plugin, MCPPluginBase) and (connection := _connection(plugin)):
        loop = connection.get_loop()
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(calling, loop))
    return await calling
