"""Going on inside a sequence, a loop or a parallel agent that a model has transferred to.

Under a root `LlmAgent`, ADK resumes only the step that stopped, or begins again at the root. So
the pipeline itself is made the root, from which ADK finds its place and runs the later steps.
"""

from collections.abc import Sequence

from google.adk.agents import BaseAgent, LlmAgent, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.plugins import BasePlugin
from google.adk.runners import Runner

from any2a_adk.tree import AgentTree


def resume_in_pipeline(runner: Runner, tree: AgentTree, exchange: Sequence[Event]) -> None:
    """If `exchange` has stopped inside one. `runner` is this turn's own."""
    last = next((event for event in reversed(exchange) if event.author != "user"), None)
    lineage = tree.lineage(last) if last else []
    pipeline = next((node for node in lineage if not _transfers(node)), tree.root)
    if pipeline is tree.root or not isinstance(
        pipeline, SequentialAgent | LoopAgent | ParallelAgent
    ):
        return
    if begun := next((event for event in exchange if event.author == pipeline.name), None):
        runner.agent = pipeline
        runner.plugin_manager.plugins.insert(0, _AsRoot(pipeline, begun.branch))


def _transfers(node: object) -> bool:
    return isinstance(node, LlmAgent) and node.mode in (None, "chat")


class _AsRoot(BasePlugin):
    def __init__(self, pipeline: BaseAgent, branch: str | None) -> None:
        super().__init__(name="any2a_pipeline")
        self._pipeline, self._branch = pipeline, branch

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        """A root's steps have their states under their names, but these were stored by a path."""
        context = invocation_context
        context.session.events[:] = [
            _without_path(event) if event.invocation_id == context.invocation_id else event
            for event in context.session.events
        ]
        context.populate_invocation_agent_states()
        context.agent, context.branch = self._pipeline, self._branch


def _without_path(event: Event) -> Event:
    return event.model_copy(update={"node_info": event.node_info.model_copy(update={"path": ""})})
