"""One turn on an ADK runner."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from typing import Any

from google.adk.agents import LlmAgent, RunConfig
from google.adk.events import Event
from google.adk.planners import BuiltInPlanner
from google.adk.runners import Runner, _find_active_task_scope
from google.adk.sessions import Session
from google.adk.workflow import BaseNode
from google.genai import types

from any2a.adapter import (
    Answer,
    AuthRequired,
    Delta,
    File,
    Paused,
    Progress,
    Rejected,
    Turn,
    unwrap,
)
from any2a_adk import pauses
from any2a_adk.calls import ToolWatcher
from any2a_adk.content import answer_in, file_of, inline_files, text_of, user_message
from any2a_adk.state import latest_exchange


class Run:
    """Needs a runner of its own, as it adds a plugin."""

    def __init__(
        self,
        turn: Turn,
        runner: Runner,
        nodes: Mapping[str, BaseNode],
        emit: Callable[[Delta | Progress], None],
    ) -> None:
        self._turn, self._runner, self._nodes, self._emit = turn, runner, nodes, emit
        self._watcher = ToolWatcher(emit)
        runner.plugin_manager.register_plugin(self._watcher)
        self._ids: dict[str, Any] = {
            # ADK shares `user:` state within a user, so callers who are not known share no id.
            "user_id": turn.caller or f"anonymous-{turn.conversation_key}",
            "session_id": turn.conversation_key,
        }

    async def finish(self, state: Mapping[str, Any] | None, config: RunConfig) -> Answer | Paused:
        session = await self._session()
        message = await self._message(session)
        earlier = len(session.events)
        run = self._runner.run_async(
            **self._ids, new_message=message, state_delta=dict(state or {}), run_config=config
        )
        try:
            async with aclosing(run) as events:
                async for event in events:
                    if self._streams(event) and (text := text_of(event.content)):
                        self._emit(Delta(text))
            session = await self._session()
            exchange = latest_exchange(session)
            requests = pauses.requests_in(exchange)
            outcome = Paused(requests) if requests else answer_in(exchange, self._nodes)
        except BaseException as error:
            # ADK wraps what a plugin raises.
            cause = unwrap(error, lambda outer: type(outer) is RuntimeError)
            if isinstance(cause, Rejected | AuthRequired):
                error = cause
            await self._tidy_up(error, earlier)
            if isinstance(error, AuthRequired):
                await self._attach_files((await self._session()).events[earlier:])
            raise error
        await self._attach_files(session.events[earlier:])
        return outcome

    def _streams(self, event: Event) -> bool:
        planner = getattr(self._nodes.get(event.author), "planner", None)
        # A planner that works through the prompt can mark reasoning only in a whole response.
        reasons_in_text = planner is not None and not isinstance(planner, BuiltInPlanner)
        # Branches run side by side, and their text would be shuffled together.
        return bool(event.partial) and not event.branch and not reasons_in_text

    async def _session(self) -> Session:
        sessions = self._runner.session_service
        ids = {"app_name": self._runner.app_name, **self._ids}
        return await sessions.get_session(**ids) or await sessions.create_session(**ids)

    async def _message(self, session: Session) -> types.Content | None:
        """The message to run, once all that must come before it is in the session."""
        turn = self._turn
        if turn.resumes:
            *others, last = pauses.answer_events(latest_exchange(session), turn.answers)
            await self._runner.session_service.append_events(session, others)
            return last.content
        await self._close_open_calls(session)
        return user_message(turn)

    async def _close_open_calls(self, session: Session) -> None:
        """All but the call to a task agent that is still talking to the user."""
        task_agents = {
            name
            for name, node in self._nodes.items()
            if isinstance(node, LlmAgent) and node.mode == "task"
        }

        async def close(events: Sequence[Event], *, tasks: bool) -> None:
            for call in pauses.open_calls(events).values():
                if (call.name in task_agents) == tasks:
                    event = pauses.closing_event(call, self._turn.closing_note)
                    await self._runner.session_service.append_event(session, event)

        await close(latest_exchange(session), tasks=False)
        # A task that was cut short would start again, and never see the new message. Nothing
        # public tells whether ADK will hand the message to a task.
        if task_agents and not _find_active_task_scope(session):
            await close(session.events, tasks=True)

    async def _tidy_up(self, error: BaseException, earlier: int) -> None:
        """Leave a session that the next turn can go on from."""
        session = await self._session()
        if len(session.events) == earlier:
            return
        for call in pauses.open_calls(latest_exchange(session)).values():
            if (result := self._watcher.results.get(call.id)) and not call.pauses:
                event = pauses.result_event(call, result)
                await self._runner.session_service.append_event(session, event)

        if isinstance(error, Exception) and not isinstance(error, AuthRequired):
            await self._drop_input(session, earlier)

    async def _drop_input(self, session: Session, earlier: int) -> None:
        """Drop input that came to nothing. If the model refused it, it would do so every turn."""
        invocation = session.events[-1].invocation_id
        events = [event for event in session.events if event.invocation_id == invocation]
        if not _calls_tools(events):
            await self._runner.rewind_async(**self._ids, rewind_before_invocation_id=invocation)
        elif self._turn.resumes and not _calls_tools(session.events[earlier:]):
            for event in pauses.retractions(events, self._turn.answers):
                await self._runner.session_service.append_event(session, event)

    async def _attach_files(self, events: Sequence[Event]) -> None:
        files: list[File | None] = []
        versions: dict[str, int] = {}
        for event in events:
            if event.author != "user":
                files += inline_files(event)
                versions |= event.actions.artifact_delta
        for name, version in versions.items():
            assert self._runner.artifact_service
            part = await self._runner.artifact_service.load_artifact(
                app_name=self._runner.app_name, **self._ids, filename=name, version=version
            )
            files.append(file_of(part, name.removeprefix("user:")))
        # A plugin may have saved the caller's own files as artifacts.
        received = {file.content for file in self._turn.media}
        for file in files:
            if file and file.content not in received:
                self._turn.attach(file)


def _calls_tools(events: Sequence[Event]) -> bool:
    calls = (call for event in events for call in event.get_function_calls())
    return any(call.name != "transfer_to_agent" for call in calls)
