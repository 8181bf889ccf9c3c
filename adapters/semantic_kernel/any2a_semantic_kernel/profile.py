"""What an agent is made of, and what its card says."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from inspect import getclosurevars

from semantic_kernel.agents import Agent, ChatCompletionAgent
from semantic_kernel.connectors.ai.chat_completion_client_base import ChatCompletionClientBase
from semantic_kernel.functions import KernelFunction

from any2a.adapter import IMAGE_TYPES, Tool
from any2a_semantic_kernel.mcp import McpPlugins

logger = logging.getLogger("any2a")


def tools_of(agents: Sequence[Agent], mcp: McpPlugins) -> dict[str, Tool]:
    """The agents' tools and their sub-agents', by the name that a model calls them.

    Callers see a function's own name, and its plugin's too where two functions share a name.
    """
    functions = {f.fully_qualified_name: f for agent in agents for f in _offered(agent, mcp, [])}
    uses = Counter(function.name for function in functions.values())
    return {
        full_name: Tool(function.name if uses[function.name] == 1 else full_name, _about(function))
        for full_name, function in functions.items()
    }


def _about(function: KernelFunction) -> str:
    # The function of an agent with no description is described by the agent's instructions.
    if agent := agent_behind(function):
        return agent.description or ""
    if any(parameter.name == "instructions_override" for parameter in function.parameters):
        logger.warning("In this Semantic Kernel, the sub-agent %s cannot pause.", function.name)
        return ""
    return function.description or ""


def _offered(agent: Agent, mcp: McpPlugins, callers: list[Agent]) -> Iterator[KernelFunction]:
    kernel = mcp.fill(agent.kernel)
    for name, plugin in kernel.plugins.items():
        if not plugin.functions:
            raise ValueError(
                f"The plugin {name!r} has no functions. If it is an MCP plugin, pass it as "
                "SemanticKernelAdapter(agent, mcp_plugins=[plugin]), which connects it. "
                "Otherwise mark its functions with @kernel_function, or remove it."
            )
    behavior = getattr(agent, "function_choice_behavior", None)
    for settings in (getattr(agent.arguments, "execution_settings", None) or {}).values():
        behavior = settings.function_choice_behavior or behavior
    if behavior is None or not behavior.enable_kernel_functions:
        return
    for metadata in behavior.get_config(kernel).available_functions or ():
        yield (function := kernel.get_function(metadata.plugin_name, metadata.name))
        if (inner := agent_behind(function)) and inner not in callers:
            yield from _offered(inner, mcp, [*callers, inner])


def agent_behind(function: KernelFunction) -> Agent | None:
    """The agent that was used as this function's plugin. Only a private closure holds it."""
    method = getattr(function, "method", None)
    if method is None or getattr(method, "__name__", "") != "_as_kernel_function":
        return None
    agent = getclosurevars(method).nonlocals.get("self")
    return agent if isinstance(agent, Agent) else None


def image_types(agent: ChatCompletionAgent) -> tuple[Sequence[str], Sequence[str]]:
    """The files that its connector passes on, as bytes and by URL. None sends other binaries."""
    service, _ = agent.kernel.select_ai_service(
        arguments=agent.arguments, type=ChatCompletionClientBase
    )
    modules = {part for cls in type(service).__mro__ for part in cls.__module__.split(".")}
    if "anthropic" in modules:
        return (), ()
    if "google" in modules:
        return [kind for kind in IMAGE_TYPES if kind != "image/gif"], ()
    return IMAGE_TYPES, () if modules & {"bedrock", "ollama"} else IMAGE_TYPES
