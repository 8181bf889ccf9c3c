"""One turn on an ADK runner."""

from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import aclosing
from typing import Any

from google.adk.agents import LlmAgent, RunConfig
from google.adk.events import Event
from google.adk.plugins import PluginManager
from google.adk.runners import Runner
from google.adk.sessions import Session

from any2a.adapter import (
    INTERRUPTED,
    AgentChanged,
    Answer,
    AuthRequired,
    Delta,
    Emit,
    Failed,
    File,
    Paused,
    Refused,
    Rejected,
    Turn,
    contained_tasks,
    explain_model_error,
    unwrap,
    was_refused,
)
from any2a_adk import history, pauses
from any2a_adk.answers import answer_in
from any2a_adk.calls import ToolWatcher
from any2a_adk.content import file_of, inline_files, text_of, user_message
from any2a_adk.endings import failure_in
from any2a_adk.history import Reader, latest_exchange
from any2a_adk.models import ModelWatcher
from any2a_adk.pipelines import check_can_go_on, resume_in_pipeline
from any2a_adk.resumability import make_resumable
from any2a_adk.resumption import Resumption
from any2a_adk.state import Conversation, UnfinishedTurn, encode_event
from any2a_adk.tree import AgentTree

_NOT_RUN = "This call did not run, as the agent was changed while it waited for the user."
_NOT_STARTED = "This call did not run, as the server restarted. Call it again if it is needed."


class TurnRunner:
    """Runs one turn, and leaves a session that the next can go on from.

    It needs a `Runner` of its own, as it adds plugins. `streaming` names the nodes that stream.
    """

    def __init__(
        self,
        turn: Turn,
        conversation: Conversation,
        runner: Runner,
        tree: AgentTree,
        streaming: Container[str],
        emit: Emit,
    ) -> None:
        self._turn, self._runner, self._tree = turn, runner, tree
        self._streaming, self._emit = streaming, emit
        self._unfinished = conversation.unfinished = conversation.unfinished or UnfinishedTurn()
        self._pieces: list[str] = []
        """Streamed text that no whole message has followed."""
        self._models = ModelWatcher(turn, tree)
        self._tools = ToolWatcher(turn, conversation, emit)
        first = [*make_resumable(runner), self._models]
        first += [Resumption(turn)] if turn.durable else []
        runner.plugin_manager = PluginManager([*first, *runner.app.plugins, self._tools])
        self._ids: dict[str, Any] = {
            # ADK shares `user:` state within a user, so callers who are not known share no id.
            "user_id": turn.caller or f"anonymous-{turn.conversation_key}",
            "session_id": turn.conversation_key,
        }

    async def finish(self, state: Mapping[str, Any] | None, config: RunConfig) -> Answer | Paused:
        start = await self._prepare(await self._session())
        try:
            await self._run(**start, state_delta=dict(state or {}), run_config=config)
            session = await self._session()
            outcome = await self._outcome(session)
        except BaseException as error:
            failure = await self._tidy_up(self._cause_of(error))
            if isinstance(failure, AuthRequired):
                await self._attach_files(await self._session())
            if failure is error:
                raise
            raise failure from failure.__cause__
        await self._attach_files(session)
        return outcome

    async def _run(self, **arguments: Any) -> None:
        with contained_tasks():
            async with aclosing(self._runner.run_async(**self._ids, **arguments)) as events:
                async for event in events:
                    if event.partial:
                        self._stream(event)
                        continue
                    if event.content or event.output is not None or event.error_code:
                        self._pieces.clear()
                    # ADK would run the calls of a broken response, and the steps after a refusal.
                    failure = failure_in(event, self._tree)
                    if failure and not self._tree.is_supervised(event):
                        raise failure
                    await self._tools.note(event)

    def _stream(self, event: Event) -> None:
        node = self._tree.lineage(event)[-1]
        # Not an agent that only the owner's code knows of.
        author = self._tree.find(event.author)
        # Branches run side by side, and their text would be shuffled together.
        streams = author is not None and node.name in self._streaming and not event.branch
        if streams and (text := text_of(event.content)):
            self._emit(Delta(text))
            if not isinstance(author, LlmAgent):
                self._pieces.append(text)

    async def _outcome(self, session: Session) -> Answer | Paused:
        if self._tools.undelivered:
            raise AgentChanged
        if self._turn.recovers:
            # ADK makes no call again that stands beside a question, even once that is answered.
            await self._close(session, self._turn.closing_note, only=self._tools.unreplayed)
        exchange = latest_exchange(session.events)
        skipped = self._skipped_calls(exchange) if self._turn.recovers else ()
        if requests := pauses.requests_in(exchange, self._tools.waiting):
            if skipped:
                await self._close(session, _NOT_STARTED, only=skipped)
            return Paused(requests)
        if skipped:
            raise Failed("The agent could not go on after a restart. Send your request again.")
        # The owner's own node may say its last message only in pieces, which ADK does not store.
        return Answer("".join(self._pieces)) if self._pieces else answer_in(exchange, self._tree)

    def _skipped_calls(self, exchange: Sequence[Event]) -> set[str]:
        """The open calls that wait neither for a person nor for a sub-agent."""
        calls = pauses.open_calls(exchange).values()
        gated = {call.gated_id for call in calls}
        return {
            call.id
            for call in calls
            if not (call.pauses or call.id in gated) and self._tree.find(call.name) is None
        }

    async def _session(self) -> Session:
        sessions = self._runner.session_service
        ids = {"app_name": self._runner.app_name, **self._ids}
        return await sessions.get_session(**ids) or await sessions.create_session(**ids)

    async def _append(self, session: Session, events: Iterable[Event]) -> None:
        for event in list(events):
            await self._runner.session_service.append_event(session, event)

    async def _prepare(self, session: Session) -> dict[str, Any]:
        """The arguments that start the run, once all that must come before is in the session."""
        turn, exchange = self._turn, latest_exchange(session.events)
        if turn.recovers:
            self._find_place(exchange)
            await self._close_long_running_rounds(session)
            self._tools.recover(pauses.open_calls(latest_exchange(session.events)))
            return {"invocation_id": exchange[0].invocation_id}
        if turn.resumes:
            calls = pauses.answered_calls(exchange, turn.answers)
            if any(pauses.has_moved(call, self._tree) for call in calls):
                await self._close(session, _NOT_RUN)
                raise AgentChanged
            for call in calls:
                pauses.check_deliverable(call, self._tree)
            self._find_place(exchange)
            self._tools.undelivered = {
                call.gated_id
                for call in calls
                if call.gated_id in pauses.open_calls(exchange)  # Not a remote agent's.
            }
            *others, last = pauses.answer_events(calls, turn.answers)
            await self._append(session, others)
            message = last.content
        else:
            await self._close(session, turn.closing_note)
            message = user_message(turn)
        self._tools.finished.clear()
        self._unfinished.start = len(session.events)
        return {"new_message": message}

    def _find_place(self, exchange: Sequence[Event]) -> None:
        for call in pauses.open_calls(exchange).values():
            check_can_go_on(call.event, self._tree)
        resume_in_pipeline(self._runner, self._tree, exchange)

    async def _close_long_running_rounds(self, session: Session) -> None:
        """ADK takes an open long-running call for one that has run and waits, and stops there."""
        calls = [
            call
            for call in pauses.open_calls(latest_exchange(session.events)).values()
            if not (call.is_request or self._tools.gave_nothing_yet(call))
        ]
        if rounds := {call.event.id for call in calls if call.pauses}:
            ids = {call.id for call in calls if call.event.id in rounds}
            started = ids & {*self._tools.finished, *self._turn.interrupted}
            await self._close(session, INTERRUPTED, only=started)
            await self._close(session, _NOT_STARTED, only=ids - started)

    async def _close(
        self, session: Session, note: str, only: Container[str | None] | None = None
    ) -> None:
        """Give open calls the result that they came to, or else `note`.

        The call to a task agent that is still talking to the user stays open.
        """
        task_agents = {
            node.name
            for node in self._tree.nodes
            if isinstance(node, LlmAgent) and node.mode == "task"
        }

        def result_of(call: pauses.OpenCall) -> dict[str, Any]:
            done = self._tools.finished.get(call.id)
            if done and done.final and not self._tools.gave_nothing_yet(call):
                return done.result if isinstance(done.result, dict) else {"result": done.result}
            return pauses.closing_result(call, note)

        async def close(events: Sequence[Event], *, tasks: bool) -> None:
            results = {
                id: result_of(call)
                for id, call in pauses.open_calls(events).items()
                if (call.name in task_agents) == tasks and (only is None or id in only)
            }
            for event in list(pauses.result_events(events, results)) if results else ():
                for result in event.get_function_responses():
                    if done := self._tools.finished.get(result.id or ""):
                        event.actions.state_delta |= done.actions.state_delta
                        event.actions.artifact_delta |= done.actions.artifact_delta
                await self._append(session, [event])

        await close(latest_exchange(session.events), tasks=False)
        # A task that was cut short would start again, and never see the new message.
        if task_agents and not _talks_to_a_task_agent(session):
            await close(history.live(session.events), tasks=True)

    def _cause_of(self, error: BaseException) -> BaseException:
        # ADK wraps what a plugin raises.
        cause = unwrap(error, lambda outer: type(outer) is RuntimeError)
        if isinstance(cause, Rejected | AuthRequired | Failed):
            return cause
        # This is how ADK says that a tool which waited for a decision has gone.
        if type(error) is ValueError and self._tools.undelivered:
            changed = AgentChanged()
            changed.__cause__ = error
            return changed
        return error

    async def _tidy_up(self, error: BaseException) -> BaseException:
        """Keep what tools did and drop what a model refused. Gives the exception to raise."""
        session = await self._session()
        if len(session.events) == self._unfinished.start:
            return error
        # ADK loses a result if a call beside it is cut off.
        done = {id for id, call in self._tools.finished.items() if call.final}
        await self._close(session, self._turn.closing_note, only=done)
        if isinstance(error, AgentChanged):
            await self._close(session, _NOT_RUN, only=self._tools.undelivered)
        if not isinstance(error, Exception) or isinstance(error, AuthRequired):
            return error

        before = history.live(session.events)
        after = await self._retract(session, before, error)
        if error not in self._models.errors:
            return error
        whole, kept = (sum(len(encode_event(e)) for e in events) for events in (before, after))
        clearer = explain_model_error(error, dropped=whole - kept, kept=kept)
        if clearer is not error:
            clearer.__cause__ = error
        return clearer

    async def _retract(
        self, session: Session, events: Sequence[Event], error: Exception
    ) -> Sequence[Event]:
        """Take back input that came to nothing, as a model may refuse it in every later turn."""
        invocation = latest_exchange(events)[0].invocation_id
        current = history.since(events, invocation)
        earlier = events[: len(events) - len(current)]
        broken = [event for event in current if failure_in(event, self._tree)]
        kept = history.without(current, broken)
        if not history.calls_tools(kept):
            await self._runner.rewind_async(**self._ids, rewind_before_invocation_id=invocation)
            return earlier

        new = history.without(session.events[self._unfinished.start :], broken)
        if self._turn.resumes and not history.calls_tools(new):
            kept = history.retract_answers(kept, self._turn.answers)
        reader = self._models.errors.get(error)
        if isinstance(error, Refused) and broken:
            reader = Reader(broken[-1].author, broken[-1].branch)
        if reader and was_refused(error):
            kept = history.retract_unread(kept, reader)
        if kept != list(current):
            await self._append(session, history.rewritten(kept, self._tree.root.name))
        return [*earlier, *kept]

    async def _attach_files(self, session: Session) -> None:
        files: list[File | None] = []
        versions: dict[str, int] = {}
        for event in session.events[self._unfinished.start :]:
            if event.author != "user":
                files += inline_files(event.content)
                versions |= event.actions.artifact_delta
        for name, version in versions.items():
            assert self._runner.artifact_service
            part = await self._runner.artifact_service.load_artifact(
                app_name=self._runner.app_name, **self._ids, filename=name, version=version
            )
            files.append(file_of(part, name.removeprefix("user:")))
        # A plugin may have saved the caller's own files as artifacts.
        received = {file.content for file in self._turn.files}
        for file in files:
            if file and file.content not in received:
                self._turn.attach(file)


def _talks_to_a_task_agent(session: Session) -> bool:
    """Whether ADK will hand the next message to a task agent. Nothing public tells."""
    try:
        from google.adk.runners import _find_active_task_scope
    except ImportError as error:
        raise Failed(
            "any2a cannot serve agents with mode='task' on this version of google-adk. "
            "Upgrade any2a, or use an earlier google-adk."
        ) from error
    return _find_active_task_scope(session) is not None
