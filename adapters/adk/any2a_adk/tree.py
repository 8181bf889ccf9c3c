"""What an agent is made of."""

import hashlib
from collections.abc import Iterator

from google.adk.agents import BaseAgent, LlmAgent, LoopAgent, SequentialAgent
from google.adk.events import Event
from google.adk.tools.agent_tool import AgentTool
from google.adk.workflow import BaseNode, Workflow


class AgentTree:
    """The root and all that it declares: sub-agents, agents that are tools, workflow nodes."""

    def __init__(self, root: BaseNode) -> None:
        self.root = root
        self.nodes: list[BaseNode] = []
        """Each once, in the order they were declared."""
        self._lineages: dict[str, list[BaseNode]] = {}
        self._add([root])

    def _add(self, lineage: list[BaseNode]) -> None:
        node = lineage[-1]
        if not any(node is known for known in self.nodes):
            self.nodes.append(node)
            self._lineages.setdefault(node.name, lineage)
            for child in children(node):
                self._add([*lineage, child])

    def lineage(self, event: Event) -> list[BaseNode]:
        """The way from the root to the event's author, or to the declared node that ran it."""
        path = [step.partition("@")[0] for step in event.node_info.path.split("/")]
        names = [event.author, *reversed(path)]
        # A workflow signs the events of its functions.
        if isinstance(self.find(event.author), Workflow):
            names.append(names.pop(0))
        return next((self._lineages[name] for name in names if name in self._lineages), [self.root])

    def find(self, name: str) -> BaseNode | None:
        lineage = self._lineages.get(name)
        return lineage[-1] if lineage else None

    def is_supervised(self, event: Event) -> bool:
        """Whether the owner's own code runs the event's author, and may recover from a failure."""
        if self.find(event.author) is None:
            return True
        return any(is_custom(node) for node in self.lineage(event)[:-1])

    def outline(self, event: Event) -> str:
        """A digest of all that ADK relies on to find its way back to an event's author."""
        lineage = self.lineage(event)
        steps = [
            (_stock_class(node).__name__, node.name, *_layout(node, child))
            for node, child in zip(lineage, [*lineage[1:], None], strict=True)
        ]
        return hashlib.sha256(repr(steps).encode()).hexdigest()[:16]


def children(node: BaseNode) -> list[BaseNode]:
    if isinstance(node, Workflow):
        return list(node.graph.nodes) if node.graph else []
    return [*(node.sub_agents if isinstance(node, BaseAgent) else ()), *agent_tools(node)]


def agent_tools(node: BaseNode) -> list[BaseAgent]:
    """The agents that this one uses as tools."""
    tools = node.tools if isinstance(node, LlmAgent) else ()
    return [tool.agent for tool in tools if isinstance(tool, AgentTool)]


def is_custom(node: BaseNode) -> bool:
    """Whether the owner wrote how this node runs its children."""
    return _stock_class(node) in (BaseAgent, BaseNode)


def _stock_class(node: BaseNode) -> type:
    return next(cls for cls in type(node).__mro__ if cls.__module__.startswith("google.adk."))


def _layout(node: BaseNode, child: BaseNode | None) -> Iterator[str]:
    if isinstance(node, Workflow) and node.graph:
        edges = node.graph.edges
        yield from sorted(f"{e.from_node.name} {e.route} {e.to_node.name}" for e in edges)
    elif isinstance(node, SequentialAgent | LoopAgent):
        # A resumed sequence takes the earlier steps as done.
        for step in node.sub_agents:
            if step is child:
                return
            yield step.name
    elif isinstance(node, LlmAgent) and node.mode in ("task", "single_turn"):
        yield node.mode
