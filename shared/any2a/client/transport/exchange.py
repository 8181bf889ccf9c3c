"""One message to one address, followed until its task stops."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import aclosing, suppress
from typing import Any
from uuid import uuid4

from a2a.types import AgentCard, SendMessageRequest, StreamResponse, Task

from any2a.adapter import Delta, Progress
from any2a.adapter.turn import running_workspace
from any2a.client.errors import RemoteAgentError, UnavailableError, translated
from any2a.client.messages import dialects
from any2a.client.messages.dialects.repairs import noticed
from any2a.client.messages.transcript import STOPS, Transcript
from any2a.client.reply import WAITING, Reply, State
from any2a.client.transport import background
from any2a.client.transport.cards import CARD_SECONDS
from any2a.client.transport.endpoint import Channel, Endpoint
from any2a.client.transport.identity import CallHeaders
from any2a.client.transport.resilience import retrying

logger = logging.getLogger("any2a.client")

PICK_UP_SECONDS = 60.0
"""How long an agent may be away in the middle of a task: enough for a restart."""

_SUBSCRIPTION_SECONDS = 15.0
_POLL_SECONDS = (0.02, 1.0)
_END_OF_STREAM_SECONDS = 0.25
_TASK_ID_SECONDS = 3.0
_CANCEL_SECONDS = 5.0
_CANCEL_WAIT_SECONDS = 1.0


class Observer:
    """Is told how an exchange goes. This one ignores it all."""

    def connected(self, card: AgentCard) -> None:
        pass

    async def sending(self, request: SendMessageRequest, *, repeatable: bool) -> None:
        """Before the first try. It may still change the request, or raise to send nothing."""

    async def started(self, job: Reply) -> None:
        """Once, when the id of a task that still works is known."""

    def show(self, event: Delta | Progress) -> None:
        pass


class Exchange:
    """`paused` is the pause that the task was last seen in.

    If an exchange that `owns` its task ends early, the task is cancelled.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        credentials: CallHeaders,
        observer: Observer,
        paused: Reply | None = None,
        *,
        owns: bool = True,
    ) -> None:
        self.transcript = Transcript(endpoint.key, observer.show, paused)
        self._endpoint = endpoint
        self._credentials = credentials
        self._observer = observer
        self._paused = dialects.unpack(paused._pause) if paused else None
        self._owns = owns
        self._channel: Channel | None = None
        self._task_id = ""
        self._may_be_working = False
        self._may_have_arrived = False
        self._heard = asyncio.Event()
        self._announced = False
        self._abandoned = False

    async def send(self, request: SendMessageRequest, patience: float, *, wait: bool) -> Reply:
        """`patience` is how long to keep trying an agent that does not take the message."""
        self._task_id = request.message.task_id
        return await self._run(self._send(request, patience, wait=wait))

    async def rejoin(self, task_id: str, *, wait: bool = True) -> Reply:
        """A task that is already there: once it has stopped, or as it stands."""
        self._task_id = task_id
        return await self._run(self._rejoin(wait=wait))

    async def _run(self, work: Coroutine[Any, Any, None]) -> Reply:
        noticed.set(self.transcript.oddities)
        # A task of its own, so that it can go on listening for the id that a cancel needs.
        listening = asyncio.create_task(work)
        try:
            with translated(self._endpoint.url):
                await asyncio.shield(listening)
                if self.transcript.oddities.unread:
                    self._report_unread()
                return self.transcript.reply()
        except BaseException:
            self._abandoned = True
            cancelling = background.chore(self._cancel(listening))
            self._endpoint.cancellations.add(cancelling)
            cancelling.add_done_callback(self._endpoint.cancellations.discard)
            if self._task_id:
                await asyncio.wait([cancelling], timeout=_CANCEL_WAIT_SECONDS)
            raise

    async def _cancel(self, listening: asyncio.Task[None]) -> None:
        workspace = running_workspace()
        # The process that takes a turn over picks its remote tasks up.
        cancels = self._owns and not (workspace and workspace.handed_over)
        if cancels and self._may_be_working and not listening.done():
            listening.add_done_callback(lambda _: self._heard.set())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._heard.wait(), _TASK_ID_SECONDS)
        listening.cancel()
        await asyncio.gather(listening, return_exceptions=True)
        is_over = self.transcript.state not in (None, *WAITING)
        if cancels and self._channel and self._task_id and self._may_be_working and not is_over:
            try:
                await asyncio.wait_for(self._channel.cancel(self._task_id), _CANCEL_SECONDS)
            except Exception as error:
                logger.info("Could not cancel a task at %s: %r", self._endpoint.url, error)

    async def _connect(self, patience: float, *, streaming: bool = True) -> Channel:
        seconds = min(patience, CARD_SECONDS)
        channel = await self._endpoint.connect(self._credentials, seconds, streaming=streaming)
        self._channel = channel
        self._observer.connected(channel.card)
        if channel.repeats_are_safe:
            self.transcript.oddities.dialect = dialects.ANY2A.name
        return channel

    async def _send(self, request: SendMessageRequest, patience: float, *, wait: bool) -> None:
        channel: Channel | None = None
        attempts = retrying(seconds=patience, retries=self._endpoint.retries, safe=self._may_repeat)
        try:
            async for attempt in attempts:
                with attempt:
                    if channel is None:
                        channel = await self._connect(patience, streaming=wait)
                        await self._prepare(channel, request, wait=wait)
                    await self._deliver(channel, request)
        except UnavailableError as error:
            if not self._may_have_arrived:
                raise
            raise UnavailableError(
                f"{error} The message may have arrived, so it was not sent anew."
            ) from error
        assert channel
        if wait and not self.transcript.state:
            await self._follow(channel)
        elif self.transcript.oddities.unread:
            await self._recover_unread(channel)

    async def _prepare(self, channel: Channel, request: SendMessageRequest, *, wait: bool) -> None:
        # Without a stream, only an early return tells the id that cancelling needs.
        is_early = not wait or not (channel.streams or self._task_id)
        request.configuration.return_immediately = is_early
        # A repeat is known within its conversation, so a new one needs its id from the start.
        if channel.repeats_are_safe and not (request.message.context_id or self._task_id):
            request.message.context_id = str(uuid4())
        await self._observer.sending(request, repeatable=channel.repeats_are_safe)

    def _may_repeat(self, error: UnavailableError) -> bool:
        is_safe = error.unsent or bool(self._channel and self._channel.repeats_are_safe)
        return is_safe and not self._abandoned

    async def _deliver(self, channel: Channel, request: SendMessageRequest) -> None:
        self._may_be_working = True
        try:
            await self._listen(channel, request)
        except UnavailableError as error:
            if self._heard.is_set() and self._task_id:
                return
            can_look = self._task_id and not (error.unsent or channel.repeats_are_safe)
            if can_look and await self._has_moved_on(channel):
                return
            self._may_have_arrived |= not error.unsent
            self._may_be_working = False
            raise
        except RemoteAgentError:
            # A refused answer leaves its task waiting, and that must not be cancelled.
            self._may_be_working = self._heard.is_set()
            raise

    async def _listen(self, channel: Channel, request: SendMessageRequest) -> None:
        echo: StreamResponse | None = None
        async with aclosing(channel.send(request)) as events:
            async for event in events:
                # A resumed task's stream may open with the pause that is being answered.
                if not self._heard.is_set() and self._is_old_pause(event.task):
                    echo = event
                    continue
                await self._hear(event)
                if self.transcript.state:
                    # Only a response that is read to its end leaves a connection to reuse.
                    with suppress(TimeoutError, RemoteAgentError):
                        async with asyncio.timeout(_END_OF_STREAM_SECONDS):
                            await anext(events, None)
                    return
        if echo and not self._heard.is_set():
            is_early = request.configuration.return_immediately
            await self._hear(await self._after_echo(channel, echo) if is_early else echo)
        if not (self._heard.is_set() and (self._task_id or self.transcript.state)):
            raise UnavailableError(f"{self._endpoint.url} sent neither a task nor a message.")

    async def _after_echo(self, channel: Channel, echo: StreamResponse) -> StreamResponse:
        """An early return may come before the agent has taken its task out of the pause."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_TASK_ID_SECONDS):
                while self._is_old_pause(task := await self._fetch(channel)):
                    await asyncio.sleep(0.1)
                return StreamResponse(task=task)
        return echo

    async def _hear(self, event: StreamResponse) -> None:
        if not event.WhichOneof("payload"):
            self.transcript.oddities.unread = True
            return
        self.transcript.add(event)
        self._task_id = self.transcript.task_id or self._task_id
        self._heard.set()
        await self._announce()

    async def _announce(self) -> None:
        if not self._announced and self._task_id and not self.transcript.state:
            self._announced = True
            await self._observer.started(self.transcript.reply())

    async def _recover_unread(self, channel: Channel) -> None:
        """What could not be read may have held the answer, so take that from the stored task."""
        if self.transcript.state is State.COMPLETED and self._task_id:
            with suppress(RemoteAgentError):
                if (task := await channel.get(self._task_id)).status.state in STOPS:
                    self.transcript.add_task(task)

    def _report_unread(self) -> None:
        url = self._endpoint.url
        logger.warning("%s sent an event or a part that is not A2A as any2a knows it.", url)
        if self.transcript.state is State.COMPLETED and not self.transcript.has_answer:
            raise RemoteAgentError(
                f"{url} sent an event that could not be read, and no answer beside it. "
                "Run `any2a check` on it."
            )

    def _is_old_pause(self, task: Task) -> bool:
        if not self._task_id or STOPS.get(task.status.state) not in WAITING:
            return False
        return self._paused is None or task.status.message == self._paused.status.message

    async def _has_moved_on(self, channel: Channel) -> bool:
        """Whether an answer that got no response reached its task all the same."""
        with suppress(RemoteAgentError):
            return not self._is_old_pause(await self._fetch(channel))
        return False

    async def _rejoin(self, *, wait: bool) -> None:
        seconds, retries = PICK_UP_SECONDS, self._endpoint.retries
        attempts = retrying(seconds=seconds, retries=retries, safe=lambda error: True)
        channel: Channel = await attempts(self._connect, CARD_SECONDS)
        if wait:
            await self._follow(channel)
        else:
            self.transcript.add_task(await attempts(channel.get, self._task_id))

    async def _follow(self, channel: Channel) -> None:
        """The result comes from the stored task, as a second stream may have missed events."""
        subscribes = channel.streams
        pause, longest_pause = _POLL_SECONDS
        while True:
            self.transcript.add_task(await self._fetch(channel))
            if self.transcript.state:
                return
            self._may_be_working = True
            self._heard.set()
            await self._announce()
            if subscribes:
                subscribes = await self._watch(channel)
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, longest_pause)

    async def _watch(self, channel: Channel) -> bool:
        """Show the task's events for a while. False if the agent takes no subscriptions."""
        try:
            async with (
                asyncio.timeout(_SUBSCRIPTION_SECONDS),
                aclosing(channel.subscribe(self._task_id)) as events,
            ):
                async for event in events:
                    await self._hear(event)
                    if self.transcript.state:
                        break
        except RemoteAgentError as error:
            return isinstance(error, UnavailableError) and error.transient
        except TimeoutError:
            pass  # A subscription can miss the end, so look at the task again.
        return True

    async def _fetch(self, channel: Channel) -> Task:
        attempts = retrying(seconds=PICK_UP_SECONDS, retries=None, safe=lambda error: True)
        try:
            return await attempts(channel.get, self._task_id)
        except UnavailableError as error:
            raise UnavailableError(f"Lost track of the task. {error}") from error
