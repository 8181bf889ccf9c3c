"""When a run is resumable. Only such a run goes on with a sequence's later steps after a pause."""

from google.adk.agents import LlmAgent
from google.adk.agents.invocation_context import InvocationContext
from google.adk.apps import App, ResumabilityConfig
from google.adk.events import Event
from google.adk.plugins import BasePlugin
from google.adk.runners import Runner


def make_resumable(runner: Runner) -> list[BasePlugin]:
    """For a runner of one turn. Gives the plugins that it then needs, ahead of the owner's."""
    if _is_resumable(runner.app):
        return []
    runner.resumability_config = config = ResumabilityConfig(is_resumable=True)
    # A subclass may run other agents after it has spoken.
    return [_UntilTheAnswer(runner.agent, config)] if type(runner.agent) is LlmAgent else []


def _is_resumable(app: App) -> bool:
    return bool(app.resumability_config and app.resumability_config.is_resumable)


class _UntilTheAnswer(BasePlugin):
    """Nothing resumes after the root's answer, so ADK need not store an event to mark its end."""

    def __init__(self, root: LlmAgent, config: ResumabilityConfig) -> None:
        super().__init__(name="any2a_resumability")
        self._root, self._config = root, config

    async def on_event_callback(
        self, *, invocation_context: InvocationContext, event: Event
    ) -> None:
        # Set for each event, as a response's calls may follow its text in an event of their own.
        self._config.is_resumable = not (event.author == self._root.name and _is_only_text(event))


def _is_only_text(event: Event) -> bool:
    parts = event.content and event.content.parts
    return bool(parts and not event.partial and all(part.text for part in parts))
