"""Telling a task's webhooks of its states: off the request path, in order, with retries."""

import asyncio
import logging
import re
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable
from contextlib import suppress
from contextvars import Context
from functools import partial
from uuid import uuid4
from weakref import WeakValueDictionary

import httpx
from a2a.compat.v0_3.conversions import to_compat_task
from a2a.types import Task, TaskPushNotificationConfig, TaskStatusUpdateEvent
from a2a.utils.constants import A2A_JSON_MEDIA_TYPE, PROTOCOL_VERSION_0_3
from a2a.utils.errors import InvalidParamsError
from a2a.utils.proto_utils import to_stream_response
from google.protobuf.json_format import MessageToDict
from tenacity import (
    AsyncRetrying,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential_jitter,
)

from any2a.server.errors import Refusal, log_task
from any2a.server.ledger.records import Records
from any2a.server.ledger.webhooks import add_webhook, mark_delivered
from any2a.server.messages.tasks import (
    SETTLED,
    WAITING,
    Update,
    closing_updates,
    copy_of,
    set_answer,
    status_update,
)
from any2a.server.webhooks.destinations import Destinations, ForbiddenDestination
from any2a.store import StoreError, TaskRecord, Webhook
from any2a.wire.parts import write_json

TIMEOUT_SECONDS = 10
ATTEMPTS = 8
MOST_OWED = 10_000
_SOCKETS_PER_PATH = 20
_SOCKETS_PER_HOST = 40
_MOST_SOCKETS = 400
FIRST_WAIT_SECONDS = 0.5
_HEADER_VALUE = re.compile(r"(?:[!-~][ -~]*)?(?<! )")
_LARGEST_CONFIG = 16 * 1024


class _Failed(Exception):
    """Worth another try. The text is safe to log."""


class Webhooks:
    def __init__(self, destinations: Destinations, records: Records) -> None:
        self._destinations = destinations
        self._records = records
        # A bare transport follows no redirect, keeps no cookie and logs no URL. Connections
        # are not kept, as one made to an address was verified for one host name only.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        self._transport = httpx.AsyncHTTPTransport(limits=limits)
        self._lines: dict[tuple[str, str], deque[Task]] = {}
        self._leased: dict[str, Task] = {}
        """The states whose leases this process ends, once their tasks' lines are empty."""
        self._senders: set[asyncio.Task[None]] = set()
        self._sockets = asyncio.Semaphore(_MOST_SOCKETS)
        self._shares: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()

    async def checked(self, config: TaskPushNotificationConfig, protocol: str) -> Webhook:
        if len(self._lines) >= MOST_OWED:
            raise Refusal.for_now(f"{MOST_OWED:,} webhooks are still to be sent, the limit.")
        if config.ByteSize() > _LARGEST_CONFIG:
            raise InvalidParamsError(f"A webhook's settings can take {_LARGEST_CONFIG} bytes.")
        if not all(map(_HEADER_VALUE.fullmatch, _credentials(config).values())):
            raise InvalidParamsError("A webhook's token and credentials must be printable ASCII.")
        try:
            await self._destinations.locate(config.url)
        except ForbiddenDestination as error:
            raise InvalidParamsError(str(error)) from error
        except OSError as error:
            raise InvalidParamsError("The webhook's host name does not resolve.") from error
        # Protocol 0.3 has one webhook without an id for each task.
        config.id = config.id or ("default" if protocol == PROTOCOL_VERSION_0_3 else str(uuid4()))
        return Webhook(config, protocol)

    def delivering(self) -> Collection[str]:
        return {task_id for task_id, _ in self._lines}

    def notify(self, record: TaskRecord) -> None:
        if record.webhooks:
            task = self._leased[record.task.id] = copy_of(record.task)
            for hook in record.webhooks:
                self._enqueue(task, hook, record.conversation)

    async def add(self, record: TaskRecord, hook: Webhook) -> None:
        add = partial(add_webhook, task_id=record.task.id, webhook=hook)
        ended, leased = await self._records.change(record.conversation, add)
        if ended:
            if leased:  # Otherwise it is for the process that still owes the others to end.
                self._leased[ended.id] = ended
            self._enqueue(ended, hook, record.conversation)

    def _enqueue(self, task: Task, hook: Webhook, conversation: str) -> None:
        address = (task.id, hook.config.id)
        if line := self._lines.get(address):
            if _stage(line[-1]) != _stage(task):
                line.append(task)
            return
        self._lines[address] = deque([task])
        sender = asyncio.create_task(self._send_all(address, conversation), context=Context())
        self._senders.add(sender)
        sender.add_done_callback(self._senders.discard)

    async def _send_all(self, address: tuple[str, str], conversation: str) -> None:
        line, (task_id, hook_id) = self._lines[address], address
        try:
            while line:
                task = line[0]
                # Each by itself, so that the state is sent even if the answer is refused.
                for update in _updates(task):
                    await _retrying(partial(self._deliver, line, hook_id, update), task, hook_id)
                if len(line) == 1 and self._records.store.shared:
                    await _retrying(lambda again: self._catch_up(line), task, hook_id)
                line.popleft()
        finally:
            del self._lines[address]
        if task_id in self.delivering():
            return
        if (leased := self._leased.pop(task_id, None)) and leased.status.state in SETTLED:
            # If this is lost, the state is sent once more: delivery is at least once.
            with suppress(StoreError):
                delivered = partial(mark_delivered, delivered=leased)
                await self._records.change(conversation, delivered)

    async def _deliver(self, line: deque[Task], hook_id: str, update: Update, again: bool) -> None:
        task = line[0]
        # Read again each time: it may have been deleted, perhaps by another process.
        now = await self._records.store.task(task.id)
        hooks = {hook.config.id: hook for hook in now.webhooks} if now else {}
        if not now or hook_id not in hooks:
            return
        # Any process may take a waiting task on, and it does not wait for this line.
        overtaken = line[-1].status.state in WAITING and _stage(now.task) != _stage(line[-1])
        if _stage(now.task) != _stage(task) and (again or overtaken):
            return
        if body := _body(task, update, hooks[hook_id].protocol):
            await self._post(hooks[hook_id], body)

    async def _catch_up(self, line: deque[Task]) -> None:
        """The last request may have landed after another process's newer one, so say that again."""
        now = await self._records.store.task(line[0].id)
        if now and len(line) == 1 and _stage(now.task) != _stage(line[0]):
            if now.task.status.state not in SETTLED:
                # Webhooks get neither progress nor provisional text.
                now.task.status.ClearField("message")
                set_answer(now.task, [])
            line.append(now.task)

    async def _post(self, hook: Webhook, body: bytes) -> None:
        # One stuck receiver must take neither every descriptor nor every other receiver's turn.
        url = httpx.URL(hook.config.url)
        of_path = self._share((url.netloc, url.path), _SOCKETS_PER_PATH)
        of_host = self._share(url.netloc, _SOCKETS_PER_HOST)
        try:
            async with of_path, of_host, self._sockets, asyncio.timeout(TIMEOUT_SECONDS):
                *others, last = await self._destinations.locate(hook.config.url)
                for host in others:
                    with suppress(httpx.ConnectError):
                        return await self._post_to(host, hook, body)
                await self._post_to(last, hook, body)
        except (httpx.HTTPError, OSError) as error:
            raise _Failed(type(error).__name__) from None

    def _share(self, receiver: Hashable, sockets: int) -> asyncio.Semaphore:
        return self._shares.setdefault(receiver, asyncio.Semaphore(sockets))

    async def _post_to(self, host: str, hook: Webhook, body: bytes) -> None:
        url = httpx.URL(hook.config.url)
        old = hook.protocol == PROTOCOL_VERSION_0_3
        request = httpx.Request(
            "POST",
            url.copy_with(host=host),
            content=body,
            headers={
                "Host": url.netloc.decode(),
                "Content-Type": "application/json" if old else A2A_JSON_MEDIA_TYPE,
                **_credentials(hook.config),
            },
            extensions={"sni_hostname": url.raw_host.decode()},
        )
        response = await self._transport.handle_async_request(request)
        await response.aclose()
        if response.status_code in (408, 429) or response.is_server_error:
            raise _Failed(f"HTTP {response.status_code}")
        if not response.is_success:
            raise ForbiddenDestination(f"HTTP {response.status_code}")

    async def close(self, seconds: float) -> None:
        """What is not sent in time is left in a shared store for the next process."""
        if self._senders:
            await asyncio.wait(self._senders, timeout=seconds)
        for sender in self._senders:
            sender.cancel()
        await asyncio.gather(*self._senders, return_exceptions=True)
        await self._transport.aclose()


async def _retrying(step: Callable[[bool], Awaitable[None]], task: Task, hook_id: str) -> None:
    """`step` is told whether it has been tried before."""
    try:
        async for attempt in AsyncRetrying(
            retry=retry_if_exception_type((_Failed, StoreError)),
            stop=stop_after_attempt(ATTEMPTS),
            wait=wait_exponential_jitter(FIRST_WAIT_SECONDS, jitter=FIRST_WAIT_SECONDS),
            reraise=True,
        ):
            with attempt:
                await step(attempt.retry_state.attempt_number > 1)
    except (_Failed, StoreError, ForbiddenDestination) as error:
        what = f"could not reach webhook {hook_id!r}: {error}"
        log_task(logging.WARNING, task.id, task.context_id, what)


def _stage(task: Task) -> tuple[int, int]:
    """Differs after each change of state, but not after progress. Each turn adds to the history."""
    return len(task.history), task.status.state


def _credentials(config: TaskPushNotificationConfig) -> dict[str, str]:
    headers = {"X-A2A-Notification-Token": config.token} if config.token else {}
    if (auth := config.authentication).credentials:
        headers["Authorization"] = f"{auth.scheme or 'Bearer'} {auth.credentials}"
    return headers


def _updates(task: Task) -> Iterable[Update]:
    return closing_updates(task) if task.status.state in SETTLED else [status_update(task)]


def _body(task: Task, update: Update, protocol: str) -> bytes | None:
    if protocol != PROTOCOL_VERSION_0_3:
        return write_json(MessageToDict(to_stream_response(update)))
    # Protocol 0.3 sends the whole task, once for each state.
    if isinstance(update, TaskStatusUpdateEvent):
        old = to_compat_task(task)
        return write_json(old.model_dump(mode="json", by_alias=True, exclude_none=True))
    return None
