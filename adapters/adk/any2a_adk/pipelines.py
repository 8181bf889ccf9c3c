"""Going on inside a pipeline: a sequence, a loop or a parallel agent.

Under a root `LlmAgent`, ADK resumes only the step that stopped, or begins again at the root. So
the pipeline that a model has transferred to is run by itself, and finds its place as a root would.
"""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

from google.adk.agents import (
    BaseAgent,
    Context,
    LlmAgent,
    LoopAgent,
    ParallelAgent,
    SequentialAgent,
)
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.plugins import BasePlugin
from google.adk.runners import Runner
from google.adk.workflow import BaseNode
from google.genai import types

from any2a.adapter import Failed
from any2a_adk.tree import AgentTree

_Pipeline = SequentialAgent | LoopAgent | ParallelAgent


def resume_in_pipeline(runner: Runner, tree: AgentTree, exchange: Sequence[Event]) -> None:
    """If `exchange` has stopped inside one. `runner` is this turn's own."""
    if not _runs_as_a_node(tree.root):
        runner.plugin_manager.plugins.insert(0, _FirstMessage(exchange[0].content))
        return
    last = next((event for event in reversed(exchange) if event.author != "user"), exchange[0])
    pipeline = next((node for node in tree.lineage(last) if not _is_chat_agent(node)), None)
    if isinstance(pipeline, _Pipeline):
        branch = next((event.branch for event in exchange if event.author == pipeline.name), None)
        runner.agent = _PipelineRoot(name="any2a_pipeline", pipeline=pipeline, branch=branch)


def check_can_go_on(call: Event, tree: AgentTree) -> None:
    """ADK loses its place where a pipeline is nested with a workflow or an agent that is called."""
    lineage = tree.lineage(call)
    pipeline = next((node for node in lineage if isinstance(node, _Pipeline)), None)
    has_own_node = (_runs_as_a_node(node) and not _is_chat_agent(node) for node in lineage)
    if pipeline and _runs_as_a_node(tree.root) and any(has_own_node):
        raise Failed(
            f"ADK cannot go on from where it stopped inside {pipeline.name}, so nothing more has "
            "run. This agent's owner can make its steps the nodes of a Workflow."
        )


def _is_chat_agent(node: BaseNode) -> bool:
    return isinstance(node, LlmAgent) and node.mode in (None, "chat")


def _runs_as_a_node(node: BaseNode) -> bool:
    """As a root, any other agent goes through ADK's older runner."""
    return isinstance(node, LlmAgent) or not isinstance(node, BaseAgent)


class _FirstMessage(BasePlugin):
    """Under a root that is no node, ADK takes the answer to a pause for the user's message."""

    def __init__(self, message: types.Content | None) -> None:
        super().__init__(name="any2a_first_message")
        self._message = message

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        invocation_context.user_content = self._message


class _PipelineRoot(BaseNode):
    """A node and not the pipeline itself, as only under a node can steps run nodes of their own."""

    pipeline: BaseAgent
    branch: str | None
    rerun_on_resume: bool = True

    async def _run_impl(self, *, ctx: Context, node_input: Any) -> AsyncGenerator[Any, None]:
        context = ctx.get_invocation_context()
        context.branch = self.branch
        # Steps look for their states under their names, but these were stored under a path.
        events = [_without_path(event) for event in context.session.events]
        view = context.session.model_copy(update={"events": events})
        context.model_copy(update={"session": view}).populate_invocation_agent_states()
        async with aclosing(self.pipeline.run_async(context)) as run:
            async for event in run:
                ctx.event_author = event.author
                event.branch = event.branch or ""  # Or ADK 2.13 gives it the last event's.
                yield event


def _without_path(event: Event) -> Event:
    return event.model_copy(update={"node_info": event.node_info.model_copy(update={"path": ""})})
