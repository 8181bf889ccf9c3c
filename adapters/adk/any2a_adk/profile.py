"""What an agent is made of, and what its card says."""

from collections.abc import Iterator, Sequence

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.tools.agent_tool import AgentTool
from google.adk.workflow import BaseNode, Workflow

from any2a.adapter import Profile, Tool

# Tools that steer ADK itself: neither skills nor progress.
STEERING_TOOLS = frozenset(
    {"adk_request_input", "exit_loop", "finish_task", "set_model_response", "transfer_to_agent"}
)

# By the name of the model's class, as most need a package that may not be installed.
# OpenAILlm sends every file as an image.
_MEDIA_TYPES = {
    "Gemini": {"image/*", "application/pdf", "audio/*", "video/*"},
    "LiteLlm": {"image/*", "application/pdf", "audio/*", "video/*"},
    "OpenAILlm": {"image/*"},
}
_USUAL_MEDIA_TYPES = {"image/*", "application/pdf"}


def nodes_of(root: BaseNode) -> Iterator[BaseNode]:
    """The root and all that it can run, each once, in the order they were declared."""
    seen: set[int] = set()
    pending = [root]
    while pending:
        node = pending.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield node
            pending += reversed(_children(node))


def _children(node: BaseNode) -> list[BaseNode]:
    if isinstance(node, Workflow):
        return list(node.graph.nodes) if node.graph else []
    return [*(node.sub_agents if isinstance(node, BaseAgent) else ()), *agent_tools(node)]


def agent_tools(node: BaseNode) -> list[BaseAgent]:
    """The agents that this one uses as tools."""
    tools = node.tools if isinstance(node, LlmAgent) else ()
    return [tool.agent for tool in tools if isinstance(tool, AgentTool)]


async def describe(root: BaseNode, media_types: Sequence[str] | None) -> Profile:
    agents = [node for node in nodes_of(root) if isinstance(node, LlmAgent)]
    tools = [
        Tool(tool.name, tool.description)
        for agent in agents
        for tool in await agent.canonical_tools()
        if tool.name not in STEERING_TOOLS
    ]
    if media_types is None:
        # The agents share one history, so a file must suit every model.
        taken = [_media_types(agent) for agent in agents] or [{"*/*"}]
        media_types = sorted(set.intersection(*taken))
    return Profile(
        name=root.name, description=root.description or None, tools=tools, media_types=media_types
    )


def _media_types(agent: LlmAgent) -> set[str]:
    names = (cls.__name__ for cls in type(agent.canonical_model).__mro__)
    return next((_MEDIA_TYPES[name] for name in names if name in _MEDIA_TYPES), _USUAL_MEDIA_TYPES)
