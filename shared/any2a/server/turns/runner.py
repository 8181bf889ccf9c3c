"""Running an adapter for one turn."""

import asyncio
from collections.abc import Awaitable, Collection
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any, Protocol

from a2a.types import TaskState

from any2a.adapter import Adapter, Answer, Delta, Paused, Progress, Turn
from any2a.adapter.errors import UnreadableState
from any2a.adapter.turn import Workspace, running_turn
from any2a.server import tracing
from any2a.server.ledger.lifecycle import Start
from any2a.server.messages.intake import Incoming
from any2a.server.messages.outcome import Outcome, failed, outcome_of, outcome_of_error
from any2a.server.turns.live import BATCH_SECONDS, LiveTask

_CLEAN_UP_SECONDS = 10


class ReleaseLinks(Protocol):
    """Cancels the remote tasks that wait on a conversation, and notes that in `links`."""

    def __call__(self, links: dict[str, str], *, approvals_only: bool) -> Awaitable[None]: ...


@dataclass(frozen=True, kw_only=True)
class Runner:
    adapter: Adapter
    name: str
    hidden_tools: Collection[str]
    turn_seconds: float
    release_links: ReleaseLinks
    debug: bool

    async def run(
        self, incoming: Incoming, start: Start, key: str, live: LiveTask, stop: asyncio.Future[str]
    ) -> tuple[Outcome, Workspace | None]:
        """Always gives an outcome, and what to store for the conversation.

        Setting `stop` to a reason ends the turn early.
        """
        loop = asyncio.get_running_loop()

        def report(progress: Progress) -> None:
            if _running_loop() is loop:
                live.report(progress)
            elif not loop.is_closed():
                loop.call_soon_threadsafe(live.report, progress)

        workspace = Workspace(start.state, links=start.links, hops=incoming.hops, report=report)
        turn = _turn(incoming, start, key, live, workspace)
        # A task of its own, so that the turn can end even if the agent ignores being cancelled.
        work = loop.create_task(self._work(turn, incoming, start, live))
        either: list[asyncio.Future[Any]] = [work, stop]
        await asyncio.wait(either, timeout=self.turn_seconds, return_when="FIRST_COMPLETED")
        if work.done():
            outcome = work.result()
        else:
            late = f"The turn took longer than {self.turn_seconds:g} s (Limits.turn_seconds)."
            outcome = failed(stop.result() if stop.done() else late)
            work.cancel()
            await asyncio.wait([work], timeout=_CLEAN_UP_SECONDS)
        if workspace.links and outcome.state != TaskState.TASK_STATE_INPUT_REQUIRED:
            await self.release_links(workspace.links, approvals_only=True)
        if outcome.keeps_state or not self._reads(start):
            return outcome, None
        if workspace.state is start.state:
            workspace.state = None
        if outcome.state == TaskState.TASK_STATE_AUTH_REQUIRED:
            remembers = turn.resumes or workspace.state is not None
            preface = _sign_in_note(str(outcome.says)) if remembers else _said_again(turn)
            outcome = replace(outcome, preface=preface)
        return outcome, workspace

    def _reads(self, start: Start) -> bool:
        return start.state_format in (None, self.adapter.state_format)

    async def _work(self, turn: Turn, incoming: Incoming, start: Start, live: LiveTask) -> Outcome:
        running_turn.set(turn)
        try:
            with tracing.turn_span(self.name, turn):
                if not self._reads(start):
                    raise UnreadableState(
                        f"It has format {start.state_format!r}, "
                        f"but the adapter reads {self.adapter.state_format!r}."
                    )
                if start.links and not turn.resumes:
                    await self.release_links(start.links, approvals_only=True)
                result = await self._stream(turn, live)
                return outcome_of(result, turn._workspace.files, incoming.accepts)
        except BaseException as error:
            # Even a tool's sys.exit(), or a stray CancelledError, ends only its own task.
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                return failed("The turn was stopped.")
            if isinstance(error, KeyboardInterrupt | GeneratorExit):
                raise
            files = turn._workspace.files
            return outcome_of_error(error, live.begun, files, incoming.accepts, debug=self.debug)

    async def _stream(self, turn: Turn, live: LiveTask) -> Answer | Paused:
        clock = asyncio.get_running_loop().time
        next_breath = 0.0
        result = None
        async with aclosing(self.adapter.run(turn)) as events:
            async for event in events:
                if result is not None:
                    raise TypeError("The adapter went on after its Answer or Paused.")
                if isinstance(event, Delta):
                    live.write(event.text)
                elif isinstance(event, Progress):
                    if event.tool:
                        live.break_text()
                    if event.tool not in self.hidden_tools:
                        live.report(event)
                elif isinstance(event, Answer | Paused):
                    result = event
                    continue
                else:
                    raise TypeError(f"The adapter yielded a {type(event).__name__}, not an Event.")
                # An agent that never awaits must not starve other callers.
                if clock() >= next_breath:
                    await asyncio.sleep(0)
                    next_breath = clock() + BATCH_SECONDS / 10
        if result is None:
            raise TypeError("The adapter ended with no Answer or Paused.")
        return result


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _sign_in_note(reason: str) -> str:
    return (
        f"[Your last tool call needed sign-in: {reason} "
        "If the user has now signed in, make the call again.]"
    )


def _said_again(turn: Turn) -> str:
    """The request, for an agent that saved nothing of it."""
    lost = (f"[{file.name} was not kept, and must be sent again.]" for file in turn.media)
    return "\n".join(filter(None, [turn.prompt, *lost]))


def _turn(incoming: Incoming, start: Start, key: str, live: LiveTask, workspace: Workspace) -> Turn:
    prompt = f"{start.preface}\n\n{incoming.prompt}" if start.preface else incoming.prompt
    return Turn(
        text=incoming.content.text,
        data=incoming.content.data,
        files=incoming.content.files,
        prompt="" if start.resumes else prompt,
        media=incoming.media,
        resumes=start.resumes,
        answers=start.answers,
        closing_note=start.closing_note,
        streamed=incoming.streamed,
        caller=incoming.caller,
        metadata=incoming.metadata,
        message_id=incoming.message.message_id,
        task_id=live.begun.id,
        context_id=live.begun.context_id,
        conversation_key=key,
        _workspace=workspace,
    )
