"""Keeps a durable turn's session in a form from which ADK goes on where it stopped.

ADK makes an agent's open calls again only if they are the last event that the agent sees.
"""

from google.adk.agents import BaseAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.plugins import BasePlugin

from any2a.adapter import Turn
from any2a_adk.history import ABORTED, since


class Resumption(BasePlugin):
    def __init__(self, turn: Turn) -> None:
        super().__init__(name="any2a_resumption")
        self._recovers = turn.recovers

    async def on_event_callback(
        self, *, invocation_context: InvocationContext, event: Event
    ) -> Event | None:
        # ADK closes a canceled run's calls, but a run that is handed over goes on with them.
        closes_calls = event.error_code == ABORTED and event.error_message
        if closes_calls or (self._recovers and _repeats_progress(event, invocation_context)):
            return event.model_copy(update={"partial": True})  # ADK stores no partial event.
        return None

    async def before_agent_callback(
        self, *, agent: BaseAgent, callback_context: CallbackContext
    ) -> None:
        if self._recovers:
            _put_unfinished_work_last(agent.name, callback_context)


def _repeats_progress(event: Event, context: InvocationContext) -> bool:
    """A workflow that starts again says once more which of its nodes are running."""
    if event.content or "nodes" not in (state := event.actions.agent_state or {}):
        return False
    current = since(context.session.events, event.invocation_id)
    return any(e.author == event.author and e.actions.agent_state == state for e in current)


def _put_unfinished_work_last(agent: str, context: CallbackContext) -> None:
    """Reorder the run's own view of the session, to which ADK has appended the node's input."""
    events = context.session.events
    current = since(events, context.invocation_id)
    own = [event for event in current if (event.author, event.branch) == (agent, context.branch)]
    if not own or own[-1].actions.end_of_agent or not (path := own[-1].node_info.path):
        return

    def is_work(event: Event) -> bool:
        if event.author == "user" and event.node_info.path == path:
            return bool(event.get_function_responses())
        return bool(event.content) or event.output is not None or event.author == agent

    start = events.index(next(event for event in own if event.node_info.path == path))
    events[start:] = sorted(events[start:], key=is_work)
