"""Whose text may be streamed: what is meant as the answer, and what no guard can still change."""

from collections.abc import Iterator, Sequence

from google.adk.agents import BaseAgent, LlmAgent, SequentialAgent
from google.adk.planners import BuiltInPlanner
from google.adk.plugins import BasePlugin
from google.adk.workflow import BaseNode, Workflow

from any2a_adk.tree import AgentTree

_GUARD_HOOKS = ("after_model_callback", "after_agent_callback", "on_event_callback")
# ADK's own plugins that have such a hook, and leave the text as it is.
_OBSERVERS = frozenset(
    {
        "BigQueryAgentAnalyticsPlugin",
        "DebugLoggingPlugin",
        "LoggingPlugin",
        "ToolCallIntegrityPlugin",
    }
)


def streaming_nodes(tree: AgentTree, plugins: Sequence[BasePlugin], *, guards: bool) -> set[str]:
    """The names of the nodes that stream. `guards` is false if the owner's are safe on pieces."""
    if guards and any(map(_is_guard, plugins)):
        return set()
    return set(_answering(tree.root, guards))


def _is_guard(plugin: BasePlugin) -> bool:
    kind = type(plugin)
    if kind.__module__.startswith("google.adk.") and kind.__name__ in _OBSERVERS:
        return False
    return any(getattr(kind, hook) is not getattr(BasePlugin, hook) for hook in _GUARD_HOOKS)


def _answering(node: BaseNode, guards: bool) -> Iterator[str]:
    if guards and isinstance(node, BaseAgent) and node.after_agent_callback:
        return
    if not (isinstance(node, LlmAgent) and _edits_its_text(node, guards)):
        yield node.name
    for child in _last_speakers(node):
        yield from _answering(child, guards)


def _edits_its_text(agent: LlmAgent, guards: bool) -> bool:
    # A planner that works through the prompt can mark reasoning only in a whole response.
    if agent.planner is not None and not isinstance(agent.planner, BuiltInPlanner):
        return True
    return guards and bool(agent.after_model_callback)


def _last_speakers(node: BaseNode) -> Sequence[BaseNode]:
    """The children after which nothing runs. In a loop or the owner's code, nobody can tell."""
    if isinstance(node, Workflow) and node.graph:
        followed = {edge.from_node.name for edge in node.graph.edges}
        return [child for child in node.graph.nodes if child.name not in followed]
    if isinstance(node, SequentialAgent):
        return node.sub_agents[-1:]
    return node.sub_agents if isinstance(node, LlmAgent) else ()
