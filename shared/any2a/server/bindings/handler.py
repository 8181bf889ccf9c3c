"""The A2A operations, behind a2a-sdk's routes for every binding and version.

This stands in for a2a-sdk's default handler, which runs one conversation's messages side by side,
runs a repeated message twice, and copies and saves the whole task for every event.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from functools import partial

from a2a import types
from a2a.extensions.common import get_requested_extensions
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import RequestHandler
from a2a.types import AgentCard, Task
from a2a.utils import errors
from a2a.utils.constants import PROTOCOL_VERSION_0_3, PROTOCOL_VERSION_1_0, VERSION_HEADER
from a2a.utils.extension_validator import validate_required_extensions
from a2a.utils.task import apply_history_length, validate_history_length

from any2a.adapter.files import matches
from any2a.server import tracing
from any2a.server.bindings.access import Access, Call
from any2a.server.bindings.listing import list_tasks
from any2a.server.card import Cards
from any2a.server.errors import Refusal, hide, log
from any2a.server.ledger import lifecycle
from any2a.server.messages.intake import take_in
from any2a.server.messages.tasks import FINAL, SETTLED, Update, state_name
from any2a.server.service import Service
from any2a.server.turns.following import follow
from any2a.server.turns.live import LiveTask
from any2a.server.webhooks.delivery import Webhooks
from any2a.store import StoreError, TaskRecord

CALL = "any2a.call"
UNDERSTOOD = "any2a.understood"
"""In a context's state, once a2a-sdk has read the request and handed it over."""

_Context = ServerCallContext
_Config = types.TaskPushNotificationConfig


def call_context(call: Call, headers: Mapping[str, str], extensions: list[str]) -> _Context:
    requested = get_requested_extensions(extensions)
    return _Context(state={CALL: call, "headers": headers}, requested_extensions=requested)


class Handler(RequestHandler):
    def __init__(self, service: Service, access: Access, cards: Cards) -> None:
        self._service = service
        self._access = access
        self._cards = cards
        self._card: AgentCard | None = None

    @property
    def _promised(self) -> AgentCard:
        """The card with its owner's edits, which may have changed what it promises."""
        if self._card is None:
            self._card = self._cards.build(self._service.profile, "http://localhost")
        return self._card

    @asynccontextmanager
    async def _serving(self, context: _Context) -> AsyncIterator[Call]:
        """Let in only admitted calls, and let out only A2A's errors, which hide their cause."""
        call: Call = context.state[CALL]
        context.state[UNDERSTOOD] = True
        try:
            if not call.admitted:
                await self._access.admit(call)
            _protocol(context)
            await self._service.start()
            validate_required_extensions(context.requested_extensions, self._promised)
            yield call
        except errors.A2AError:
            raise
        except Refusal as refusal:
            call.refusal = refusal
            raise errors.InternalError(str(refusal)) from refusal
        except StoreError as error:
            log.error("%s", error)
            call.refusal = Refusal.for_now("The agent cannot reach its store.")
            raise errors.InternalError(str(call.refusal)) from call.refusal
        except Exception as error:
            reference = hide(error, debug=self._service.debug)
            raise errors.InternalError(f"The request failed. {reference}") from None

    async def _submit(
        self, params: types.SendMessageRequest, context: _Context, *, streamed: bool
    ) -> tuple[TaskRecord, LiveTask | None]:
        service, options, call = self._service, params.configuration, context.state[CALL]
        validate_history_length(options)
        incoming = take_in(params, call.caller, service.profile, service.limits, streamed=streamed)
        card = self._promised
        offered = [*card.default_output_modes, *(m for s in card.skills for m in s.output_modes)]
        if options.accepted_output_modes and not any(matches(m, incoming.accepts) for m in offered):
            raise errors.ContentTypeNotSupportedError(
                f"This agent answers with {', '.join(offered)}. Add one to acceptedOutputModes."
            )
        if options.HasField("task_push_notification_config"):
            webhook = await self._need_webhooks().checked(
                options.task_push_notification_config, _protocol(context)
            )
            incoming = replace(incoming, webhook=webhook)
        with tracing.joined(call.headers):  # For gRPC, which does not pass the gate.
            return await service.engine.submit(incoming)

    async def on_message_send(self, params: types.SendMessageRequest, context: _Context) -> Task:
        async with self._serving(context) as call:
            record, live = await self._submit(params, context, streamed=False)
            task, engine = record.task, self._service.engine
            if not params.configuration.return_immediately and task.status.state not in SETTLED:
                try:
                    if live is None:
                        async for _ in follow(engine, record):
                            pass
                    task = await (live.result() if live else engine.current(task.id, call.caller))
                except (StoreError, Refusal) as error:
                    # Not a 503, which would invite the caller to run it again.
                    raise errors.InternalError(
                        f"Task {task.id} began, but its result is out of reach. Get it later."
                    ) from error
            return apply_history_length(task, params.configuration)

    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: _Context
    ) -> AsyncGenerator[Task | Update]:
        async with self._serving(context):
            self._need_streaming()
            record, live = await self._submit(params, context, streamed=True)
            if live is None and record.task.status.state not in SETTLED:
                events: AsyncGenerator[Task | Update] = follow(self._service.engine, record)
            else:
                yield apply_history_length(record.task, params.configuration)
                if live is None:
                    return
                events = live.updates()
            async with aclosing(events):
                async for event in events:
                    yield event

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: _Context
    ) -> AsyncGenerator[Task | Update]:
        async with self._serving(context) as call:
            self._need_streaming()
            record = await self._owned(params.id, call)
            if record.task.status.state in FINAL:
                raise errors.UnsupportedOperationError(
                    f"Task {params.id} is already {state_name(record.task)}. Use GetTask."
                )
            async with aclosing(follow(self._service.engine, record)) as events:
                async for event in events:
                    yield event

    async def on_get_task(self, params: types.GetTaskRequest, context: _Context) -> Task:
        async with self._serving(context) as call:
            validate_history_length(params)
            task = await self._service.engine.current(params.id, call.caller)
            return apply_history_length(task, params)

    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: _Context
    ) -> types.ListTasksResponse:
        async with self._serving(context) as call:
            return await list_tasks(self._service.engine.records, params, call.caller)

    async def on_cancel_task(self, params: types.CancelTaskRequest, context: _Context) -> Task:
        async with self._serving(context) as call:
            return await self._service.engine.cancel(params.id, call.caller)

    async def on_create_task_push_notification_config(
        self, params: _Config, context: _Context
    ) -> _Config:
        async with self._serving(context) as call:
            record = await self._with_webhooks(params.task_id, call)
            webhooks = self._need_webhooks()
            webhook = await webhooks.checked(params, _protocol(context))
            await webhooks.add(record, webhook)
            return webhook.config

    async def on_get_task_push_notification_config(
        self, params: types.GetTaskPushNotificationConfigRequest, context: _Context
    ) -> _Config:
        async with self._serving(context) as call:
            for webhook in (await self._with_webhooks(params.task_id, call)).webhooks:
                if webhook.config.id == params.id:
                    return webhook.config
            raise errors.TaskNotFoundError("The task has no webhook with that id.")

    async def on_list_task_push_notification_configs(
        self, params: types.ListTaskPushNotificationConfigsRequest, context: _Context
    ) -> types.ListTaskPushNotificationConfigsResponse:
        async with self._serving(context) as call:
            webhooks = (await self._with_webhooks(params.task_id, call)).webhooks
            configs = [webhook.config for webhook in webhooks]
            return types.ListTaskPushNotificationConfigsResponse(configs=configs)

    async def on_delete_task_push_notification_config(
        self, params: types.DeleteTaskPushNotificationConfigRequest, context: _Context
    ) -> None:
        async with self._serving(context) as call:
            record = await self._with_webhooks(params.task_id, call)
            remove = partial(lifecycle.remove_webhook, task_id=params.task_id, webhook_id=params.id)
            await self._service.engine.records.change(record.conversation, remove)

    async def on_get_extended_agent_card(
        self, params: types.GetExtendedAgentCardRequest, context: _Context
    ) -> AgentCard:
        async with self._serving(context) as call:
            if not self._promised.capabilities.extended_agent_card:
                raise errors.UnsupportedOperationError("This agent has no extended card.")
            if self._cards.extend is None:
                raise errors.ExtendedAgentCardNotConfiguredError
            if call.caller is None:
                challenge = {"WWW-Authenticate": 'Bearer realm="a2a"'}
                raise Refusal(401, "The extended card is for signed-in callers.", challenge)
            return self._cards.build(self._service.profile, call.address, extended=True)

    async def _owned(self, task_id: str, call: Call) -> TaskRecord:
        return await self._service.engine.records.owned(task_id, call.caller)

    def _need_streaming(self) -> None:
        if not self._promised.capabilities.streaming:
            raise errors.UnsupportedOperationError("This agent does not stream. Use SendMessage.")

    async def _with_webhooks(self, task_id: str, call: Call) -> TaskRecord:
        self._need_webhooks()
        return await self._owned(task_id, call)

    def _need_webhooks(self) -> Webhooks:
        if self._service.webhooks is None or not self._promised.capabilities.push_notifications:
            raise errors.PushNotificationNotSupportedError(
                "This agent sends no webhooks. Its owner can turn them on with webhooks=."
            )
        return self._service.webhooks


def _protocol(context: _Context) -> str:
    """The caller's version of A2A. a2a-sdk checks only its first number."""
    asked = context.state["headers"].get(VERSION_HEADER.lower()) or PROTOCOL_VERSION_0_3
    version = ".".join(asked.split(".")[:2])
    if version not in (PROTOCOL_VERSION_1_0, PROTOCOL_VERSION_0_3):
        raise errors.VersionNotSupportedError("Send A2A-Version: 1.0 or 0.3.")
    return version
