"""Running an adapter for one turn."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Protocol

from a2a.types.a2a_pb2 import TASK_STATE_AUTH_REQUIRED, TASK_STATE_INPUT_REQUIRED

from any2a.adapter import Adapter, Answer, Delta, Emit, Event, Paused, Profile, Progress, Turn
from any2a.adapter.errors import UnreadableState, contained
from any2a.adapter.results import WorkEvents
from any2a.adapter.threads import on_this_loop
from any2a.adapter.turn import running_turn
from any2a.adapter.workspace import Workspace
from any2a.server import tracing
from any2a.server.ledger.contents import Changes, Contents
from any2a.server.ledger.endings import Ending
from any2a.server.messages.intake import Incoming
from any2a.server.messages.outcome import STOPPED, Outcome, failed, outcome_of, outcome_of_error
from any2a.server.options import Options
from any2a.server.turns.live import BATCH_SECONDS, LiveTask
from any2a.wire import UNNAMED

_CLEAN_UP_SECONDS = 10
_INTERRUPTED = failed(RuntimeError("The turn was stopped."))


class ReleaseLinks(Protocol):
    """Cancels the remote tasks that wait on a conversation, and notes that in `links`."""

    def __call__(self, links: dict[str, str], *, approvals_only: bool) -> Awaitable[None]: ...


class Runner:
    """Owns the adapter's side of a turn: its time limit, its events and how it came out.

    It knows nothing of the store, and whatever the agent does, it gives an outcome.
    """

    def __init__(
        self, adapter: Adapter, profile: Profile, options: Options, release_links: ReleaseLinks
    ) -> None:
        self.adapter = adapter
        self.profile = profile
        self.options = options
        self._release_links = release_links

    async def run(
        self,
        turn: Turn,
        incoming: Incoming,
        found: Contents,
        live: LiveTask,
        stop: asyncio.Future[Outcome],
    ) -> Outcome:
        """Setting `stop` ends the turn early, with that outcome. It is set when this returns."""
        loop, seconds = stop.get_loop(), self.options.limits.turn_seconds
        with tracing.turn_span(self.profile.name or UNNAMED, turn) as describe:
            # A task of its own, so that the turn can end even if the agent ignores being cancelled.
            agent = loop.create_task(self._run_agent(turn, incoming, found, live, stop))
            timer = loop.call_later(seconds, _time_out, stop, seconds)
            try:
                await stop
            finally:
                timer.cancel()
            outcome = agent.result() if agent.done() and not agent.cancelled() else stop.result()
            if agent.cancel():
                await asyncio.wait([agent], timeout=_CLEAN_UP_SECONDS)
            describe(STOPPED if turn._workspace.handed_over else outcome)
            return outcome

    async def wrap_up(self, turn: Turn, found: Contents, outcome: Outcome) -> Ending:
        """What to store of a turn that has ended here."""
        workspace = turn._workspace
        usage = workspace.total_usage if self.options.usage else None
        if workspace.links and outcome.state != TASK_STATE_INPUT_REQUIRED:
            await self.release_links(workspace.links, turn, approvals_only=True)
        if isinstance(outcome.error, UnreadableState) or not self._reads(found):
            return Ending(outcome, None, usage)
        state = None if workspace.state is found.state else workspace.state
        if outcome.state == TASK_STATE_AUTH_REQUIRED:
            remembers = turn.resumes or turn.recovers or state is not None
            preface = _sign_in_note(str(outcome.says)) if remembers else _said_again(turn)
            outcome = outcome._replace(preface=preface)
        changes = Changes(
            state=state,
            state_format=self.adapter.state_format,
            links=workspace.links,
            new_files=list(workspace.shelf.added.values()),
        )
        return Ending(outcome, changes, usage)

    async def release_links(
        self, links: dict[str, str], turn: Turn, *, approvals_only: bool
    ) -> None:
        """With the credentials of `turn`, but apart from its deadline and its checkpoints."""
        apart = Workspace(credentials=turn._workspace.credentials, hops=turn._workspace.hops)
        token = running_turn.set(replace(turn, durable=False, _workspace=apart))
        try:
            await self._release_links(links, approvals_only=approvals_only)
        finally:
            running_turn.reset(token)

    def _reads(self, found: Contents) -> bool:
        adapter = self.adapter
        return found.state_format in (None, adapter.state_format, *adapter.older_state_formats)

    async def _run_agent(
        self,
        turn: Turn,
        incoming: Incoming,
        found: Contents,
        live: LiveTask,
        stop: asyncio.Future[Outcome],
    ) -> Outcome:
        running_turn.set(turn)
        workspace = turn._workspace
        try:
            if not self._reads(found):
                raise UnreadableState(
                    f"It has format {found.state_format!r}, "
                    f"but the adapter reads {self.adapter.state_format!r}."
                )
            if workspace.links and not (turn.resumes or turn.recovers or workspace.remote_calls):
                await self.release_links(workspace.links, turn, approvals_only=True)
            with contained():
                result = await self._stream(turn, partial(self._show, live, stop))
            return outcome_of(result, workspace.files, incoming.accepts)
        except BaseException as error:
            # Even a tool's sys.exit(), or a stray CancelledError, ends only its own task.
            cancelled = isinstance(error, asyncio.CancelledError) and stop.done()
            if cancelled or workspace.handed_over:
                return _INTERRUPTED
            if isinstance(error, KeyboardInterrupt | GeneratorExit):
                raise
            files, debug = workspace.files, self.options.debug
            return outcome_of_error(error, live.begun, files, incoming.accepts, debug=debug)
        finally:
            _set_once(stop, _INTERRUPTED)  # Wakes `run`, which prefers what this returns.

    async def _stream(self, turn: Turn, show: Emit) -> Answer | Paused:
        events = self.adapter.run(turn)
        if isinstance(events, WorkEvents):
            result: object = await events.work(on_this_loop(show))
        else:
            result = await _forward(events, show)
        if not isinstance(result, Answer | Paused):
            raise TypeError("The adapter ended with no Answer or Paused.")
        return result

    def _show(self, live: LiveTask, stop: asyncio.Future[Outcome], event: Event) -> None:
        if stop.done():  # A thread, or the agent's clean-up, has outlived the turn.
            return
        if isinstance(event, Delta):
            if self.options.stream:
                live.write(event.text)
        elif isinstance(event, Progress):
            if event.tool:
                live.break_text()
            if event.tool not in self.options.hidden_tools:
                live.report(event)
        else:
            raise TypeError(f"The adapter yielded a {type(event).__name__}, not an Event.")


async def _forward(events: AsyncGenerator[Event, None], show: Emit) -> Answer | Paused | None:
    """Show each event before the result, and give that."""
    clock = asyncio.get_running_loop().time
    yield_at = 0.0
    result = None
    async with aclosing(events):
        async for event in events:
            if result is not None:
                raise TypeError("The adapter went on after its Answer or Paused.")
            if isinstance(event, Answer | Paused):
                result = event
                continue
            show(event)
            # An agent that never awaits must not starve other callers.
            if clock() >= yield_at:
                await asyncio.sleep(0)
                yield_at = clock() + BATCH_SECONDS / 10
    return result


def _time_out(stop: asyncio.Future[Outcome], seconds: float) -> None:
    late = f"The turn took longer than {seconds:g} s (Limits.turn_seconds)."
    _set_once(stop, failed(TimeoutError(late)))


def _set_once(stop: asyncio.Future[Outcome], outcome: Outcome) -> None:
    if not stop.done():
        stop.set_result(outcome)


def _sign_in_note(reason: str) -> str:
    return (
        f"[Your last tool call needed sign-in: {reason} "
        "If the user has now signed in, make the call again.]"
    )


def _said_again(turn: Turn) -> str:
    """The request, for an agent that saved nothing of it."""
    lost = (f"[{file.name} was not kept, and must be sent again.]" for file in turn.media)
    return "\n".join(filter(None, [turn.prompt, *lost]))
