"""Telling a task's webhooks of its states: off the request path, in order, with retries."""

import asyncio
import json
import logging
import re
from collections import deque
from collections.abc import Collection, Iterable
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

from any2a.server import lifecycle
from any2a.server.destinations import Destinations, ForbiddenDestination
from any2a.server.errors import Refusal, log_task
from any2a.server.records import Records
from any2a.server.tasks import SETTLED, Update, closing_updates, copy_of, status_update
from any2a.store import StoreError, TaskRecord, Webhook

TIMEOUT_SECONDS = 10
ATTEMPTS = 8
MOST_OWED = 10_000
SOCKETS_PER_RECEIVER = 20
_MOST_SOCKETS = 200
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
        self._senders: set[asyncio.Task[None]] = set()
        self._sockets = asyncio.Semaphore(_MOST_SOCKETS)
        self._sockets_to: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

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
        for hook in record.webhooks:
            address = (record.task.id, hook.config.id)
            if line := self._lines.get(address):
                if line[-1].status != record.task.status:
                    line.append(copy_of(record.task))
                continue
            self._lines[address] = deque([copy_of(record.task)])
            sending = self._send_all(address, record.conversation)
            sender = asyncio.create_task(sending, context=Context())
            self._senders.add(sender)
            sender.add_done_callback(self._senders.discard)

    async def _send_all(self, address: tuple[str, str], conversation: str) -> None:
        line = self._lines[address]
        try:
            while line:
                task = line[0]
                # Each by itself, so that the state is sent even if the answer is refused.
                for update in _updates(task):
                    await self._deliver(task, address[1], update)
                line.popleft()
        finally:
            del self._lines[address]
        if task.status.state in SETTLED and task.id not in self.delivering():
            # If this is lost, the state is sent once more: delivery is at least once.
            with suppress(StoreError):
                delivered = partial(lifecycle.mark_delivered, delivered=task)
                await self._records.change(conversation, delivered)

    async def _deliver(self, task: Task, hook_id: str, update: Update) -> None:
        try:
            async for attempt in AsyncRetrying(
                retry=retry_if_exception_type((_Failed, StoreError)),
                stop=stop_after_attempt(ATTEMPTS),
                wait=wait_exponential_jitter(FIRST_WAIT_SECONDS, jitter=FIRST_WAIT_SECONDS),
                reraise=True,
            ):
                with attempt:
                    # Read again each time: it may have been deleted, perhaps by another process.
                    now = await self._records.store.task(task.id)
                    hooks = {hook.config.id: hook for hook in now.webhooks} if now else {}
                    if not now or hook_id not in hooks:
                        return
                    # A state that another process has overtaken must not arrive after its news.
                    overtaken = now.task.status.state != task.status.state
                    if overtaken and attempt.retry_state.attempt_number > 1:
                        return
                    if body := _body(task, update, hooks[hook_id].protocol):
                        await self._post(hooks[hook_id], body)
        except (_Failed, StoreError, ForbiddenDestination) as error:
            what = f"could not reach webhook {hook_id!r}: {error}"
            log_task(logging.WARNING, task.id, task.context_id, what)

    async def _post(self, hook: Webhook, body: str) -> None:
        # One stuck receiver must take neither every descriptor nor every other receiver's turn.
        receiver = httpx.URL(hook.config.url).netloc.decode()
        share = self._sockets_to.setdefault(receiver, asyncio.Semaphore(SOCKETS_PER_RECEIVER))
        try:
            async with share, self._sockets, asyncio.timeout(TIMEOUT_SECONDS):
                *others, last = await self._destinations.locate(hook.config.url)
                for host in others:
                    with suppress(httpx.ConnectError):
                        return await self._post_to(host, hook, body)
                await self._post_to(last, hook, body)
        except (httpx.HTTPError, OSError) as error:
            raise _Failed(type(error).__name__) from None

    async def _post_to(self, host: str, hook: Webhook, body: str) -> None:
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


def _credentials(config: TaskPushNotificationConfig) -> dict[str, str]:
    headers = {"X-A2A-Notification-Token": config.token} if config.token else {}
    if (auth := config.authentication).credentials:
        headers["Authorization"] = f"{auth.scheme or 'Bearer'} {auth.credentials}"
    return headers


def _updates(task: Task) -> Iterable[Update]:
    return closing_updates(task) if task.status.state in SETTLED else [status_update(task)]


def _body(task: Task, update: Update, protocol: str) -> str | None:
    if protocol != PROTOCOL_VERSION_0_3:
        return json.dumps(MessageToDict(to_stream_response(update)))
    # Protocol 0.3 sends the whole task, once for each state.
    if isinstance(update, TaskStatusUpdateEvent):
        return to_compat_task(task).model_dump_json(by_alias=True, exclude_none=True)
    return None
