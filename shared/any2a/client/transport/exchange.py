"""One message to one address, followed until its task stops."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import aclosing, suppress
from typing import Any

from a2a.types import SendMessageRequest, StreamResponse, Task

from any2a.adapter import Delta, Progress
from any2a.client.errors import RemoteAgentError, UnavailableError, translated
from any2a.client.messages.transcript import STOPS, Transcript
from any2a.client.reply import WAITING, Reply
from any2a.client.transport import background
from any2a.client.transport.cards import CARD_SECONDS
from any2a.client.transport.endpoint import Channel, Endpoint
from any2a.client.transport.resilience import retrying

logger = logging.getLogger("any2a.client")

PICK_UP_SECONDS = 15.0
"""How long an agent may be away in the middle of a task."""

_SUBSCRIPTION_SECONDS = 15.0
_POLL_SECONDS = (0.02, 1.0)
_END_OF_STREAM_SECONDS = 0.25
_TASK_ID_SECONDS = 3.0
_CANCEL_SECONDS = 5.0
_CANCEL_WAIT_SECONDS = 1.0


class Exchange:
    def __init__(
        self,
        endpoint: Endpoint,
        show: Callable[[Delta | Progress], None],
        resumed: Task | None = None,
    ) -> None:
        self.transcript = Transcript(endpoint.url, show, resumed)
        self._endpoint = endpoint
        self._resumed = resumed
        self._channel: Channel | None = None
        self._task_id = ""
        self._may_be_working = False
        self._heard = asyncio.Event()
        self._abandoned = False

    async def send(self, request: SendMessageRequest, patience: float) -> Reply:
        """`patience` is how long to keep trying an agent that does not take the message."""
        self._task_id = request.message.task_id
        return await self._see_through(self._send(request, patience))

    async def rejoin(self, task_id: str) -> Reply:
        """Wait for a task that is already there to stop."""
        self._task_id = task_id
        return await self._see_through(self._rejoin())

    async def _see_through(self, work: Coroutine[Any, Any, None]) -> Reply:
        # A task of its own, so that it can go on listening for the id that a cancel needs.
        listening = asyncio.create_task(work)
        try:
            with translated(self._endpoint.url):
                await asyncio.shield(listening)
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
        if self._may_be_working and not listening.done():
            listening.add_done_callback(lambda _: self._heard.set())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._heard.wait(), _TASK_ID_SECONDS)
        listening.cancel()
        await asyncio.gather(listening, return_exceptions=True)
        is_over = self.transcript.state not in (None, *WAITING)
        if self._channel and self._task_id and self._may_be_working and not is_over:
            try:
                await asyncio.wait_for(self._channel.cancel(self._task_id), _CANCEL_SECONDS)
            except (RemoteAgentError, TimeoutError) as error:
                logger.info("Could not cancel a task at %s: %r", self._endpoint.url, error)

    async def _send(self, request: SendMessageRequest, patience: float) -> None:
        async for attempt in retrying(
            seconds=patience,
            retries=self._endpoint.retries,
            safe=lambda error: error.unsent and not self._abandoned,
        ):
            with attempt:
                self._channel = await self._endpoint.connect(min(patience, CARD_SECONDS))
                await self._deliver(self._channel, request)
        assert self._channel
        if not self.transcript.state:
            await self._follow(self._channel)

    async def _deliver(self, channel: Channel, request: SendMessageRequest) -> None:
        # Without a stream, only an early return tells the id that cancelling needs.
        request.configuration.return_immediately = not channel.streams and not self._task_id
        self._may_be_working = True
        try:
            await self._listen(channel, request)
        except UnavailableError as error:
            if self._heard.is_set() and self._task_id:
                return
            if error.unsent:
                self._may_be_working = False
                raise
            if self._task_id and await self._has_moved_on(channel):
                return
            self._may_be_working = False
            raise UnavailableError(
                f"{error} The message may have arrived, so it was not sent again."
            ) from error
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
                self._hear(event)
                if self.transcript.state:
                    # Only a response that is read to its end leaves a connection to reuse.
                    with suppress(TimeoutError, RemoteAgentError):
                        async with asyncio.timeout(_END_OF_STREAM_SECONDS):
                            await anext(events, None)
                    return
        if echo and not self._heard.is_set():
            self._hear(echo)
        if not (self._heard.is_set() and (self._task_id or self.transcript.state)):
            raise UnavailableError(f"{self._endpoint.url} sent neither a task nor a message.")

    def _hear(self, event: StreamResponse) -> None:
        if event.WhichOneof("payload"):
            self.transcript.add(event)
            self._task_id = self.transcript.task_id or self._task_id
            self._heard.set()

    def _is_old_pause(self, task: Task) -> bool:
        if not self._task_id or STOPS.get(task.status.state) not in WAITING:
            return False
        return self._resumed is None or task.status.message == self._resumed.status.message

    async def _has_moved_on(self, channel: Channel) -> bool:
        """Whether an answer that got no response reached its task all the same."""
        with suppress(RemoteAgentError):
            return not self._is_old_pause(await self._fetch(channel))
        return False

    async def _rejoin(self) -> None:
        self._channel = await self._endpoint.connect(CARD_SECONDS)
        await self._follow(self._channel)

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
                    self._hear(event)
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
