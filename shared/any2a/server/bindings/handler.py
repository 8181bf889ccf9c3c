"""The A2A operations, behind every binding and version.

This stands in for a2a-sdk's default handler, which runs one conversation's messages side by side,
runs a repeated message twice, and copies and saves the whole task for every event.
"""

from collections.abc import AsyncGenerator, Sequence
from contextlib import AbstractContextManager, aclosing
from functools import partial
from typing import TypeAlias

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import RequestHandler
from a2a.types import AgentCard, Task
from a2a.utils import errors
from a2a.utils.extension_validator import validate_required_extensions
from a2a.utils.task import apply_history_length, validate_history_length

from any2a.adapter.files import matches
from any2a.server.bindings.context import RequestInfo, info_of
from any2a.server.bindings.forms import form_of_get
from any2a.server.bindings.listing import list_tasks
from any2a.server.bindings.turn_reader import TurnReader
from any2a.server.card import Cards
from any2a.server.errors import Refusal, hide, log
from any2a.server.ledger.webhooks import remove_webhook
from any2a.server.messages.intake import take_in
from any2a.server.messages.tasks import FINAL, Update, state_name
from any2a.server.runtime import Runtime
from any2a.server.service import Service
from any2a.server.turns.following import follow
from any2a.server.webhooks.delivery import Webhooks
from any2a.store import StoreError

_Context: TypeAlias = RequestInfo | ServerCallContext
"""The second comes from a2a-sdk's translators, and holds the first."""
_Config = types.TaskPushNotificationConfig


class _HiddenCauses(AbstractContextManager[object]):
    """Logs an error that is not written for callers, and raises one that is."""

    def __init__(self, *, debug: bool) -> None:
        self._debug = debug

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, StoreError):
            log.error("%s", error)
            raise Refusal.for_now("The agent cannot reach its store.") from None
        if isinstance(error, Exception) and not isinstance(error, errors.A2AError | Refusal):
            reference = hide(error, debug=self._debug)
            raise errors.InternalError(f"The request failed. {reference}") from None


class Handler(RequestHandler):
    """Raises only A2A's errors and `Refusal`s, which hide their cause."""

    def __init__(self, service: Service, cards: Cards) -> None:
        self._service = service
        self._options = service.options
        self._cards = cards
        self._card: AgentCard | None = None
        self._hiding_causes = _HiddenCauses(debug=service.options.debug)

    def _public_card(self, agent: Runtime) -> AgentCard:
        """With its owner's edits, which may have changed what the agent offers."""
        if self._card is None:
            self._card = self._cards.build(agent.profile, "http://localhost")
        return self._card

    async def _open(self, context: _Context) -> tuple[Runtime, RequestInfo]:
        request = info_of(context)
        request.understood = True
        agent = await self._service.start()
        card, asked = self._public_card(agent), request.headers.extensions
        validate_required_extensions(asked, card)
        request.confirm_extensions([e.uri for e in card.capabilities.extensions if e.uri in asked])
        return agent, request

    async def _submit(
        self,
        agent: Runtime,
        request: RequestInfo,
        params: types.SendMessageRequest,
        *,
        streamed: bool,
    ) -> TurnReader:
        wishes = params.configuration
        validate_history_length(wishes)
        incoming = take_in(
            params,
            request.caller,
            agent.profile,
            self._options,
            streamed=streamed,
            credentials=request.credentials,
        )
        if wishes.accepted_output_modes:
            self._need_an_output_mode(agent, incoming.accepts)
        if wishes.HasField("task_push_notification_config"):
            webhook = await self._need_webhooks(agent).checked(
                wishes.task_push_notification_config, request.protocol
            )
            incoming = incoming._replace(webhook=webhook)
        return TurnReader(agent.engine, request, params, await agent.engine.submit(incoming))

    async def on_message_send(self, params: types.SendMessageRequest, context: _Context) -> Task:
        with self._hiding_causes:
            agent, request = await self._open(context)
            turn = await self._submit(agent, request, params, streamed=False)
            return await turn.result()

    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: _Context
    ) -> AsyncGenerator[Task | Update]:
        with self._hiding_causes:
            agent, request = await self._open(context)
            self._need_streaming(agent)
            turn = await self._submit(agent, request, params, streamed=True)
            async with aclosing(turn.events()) as events:
                async for event in events:
                    yield event

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: _Context
    ) -> AsyncGenerator[Task | Update]:
        with self._hiding_causes:
            agent, request = await self._open(context)
            self._need_streaming(agent)
            record = await agent.records.owned(params.id, request.caller)
            if record.task.status.state in FINAL:
                raise errors.UnsupportedOperationError(
                    f"Task {params.id} is already {state_name(record.task)}. Use GetTask."
                )
            async with aclosing(follow(agent.engine, record)) as events:
                async for event in events:
                    first = isinstance(event, Task)
                    await request.outlet.make_room(event.ByteSize(), may_refuse=first)
                    yield event

    async def on_get_task(self, params: types.GetTaskRequest, context: _Context) -> Task:
        with self._hiding_causes:
            agent, request = await self._open(context)
            validate_history_length(params)
            task = await agent.engine.current(params.id, request.caller)
            task = apply_history_length(form_of_get(request, params).task(task), params)
            await request.outlet.make_room(task.ByteSize(), may_refuse=True)
            return task

    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: _Context
    ) -> types.ListTasksResponse:
        with self._hiding_causes:
            agent, request = await self._open(context)
            page = await list_tasks(agent.records, params, request.caller)
            await request.outlet.make_room(page.ByteSize(), may_refuse=True)
            return page

    async def on_cancel_task(self, params: types.CancelTaskRequest, context: _Context) -> Task:
        with self._hiding_causes:
            agent, request = await self._open(context)
            task = await agent.engine.cancel(params.id, request.caller, request.credentials)
            await request.outlet.make_room(task.ByteSize())
            return task

    async def on_create_task_push_notification_config(
        self, params: _Config, context: _Context
    ) -> _Config:
        with self._hiding_causes:
            agent, request = await self._open(context)
            webhooks = self._need_webhooks(agent)
            record = await agent.records.owned(params.task_id, request.caller)
            webhook = await webhooks.checked(params, request.protocol)
            await webhooks.add(record, webhook)
            return webhook.config

    async def on_get_task_push_notification_config(
        self, params: types.GetTaskPushNotificationConfigRequest, context: _Context
    ) -> _Config:
        with self._hiding_causes:
            agent, request = await self._open(context)
            self._need_webhooks(agent)
            for webhook in (await agent.records.owned(params.task_id, request.caller)).webhooks:
                if webhook.config.id == params.id:
                    return webhook.config
            raise errors.TaskNotFoundError("The task has no webhook with that id.")

    async def on_list_task_push_notification_configs(
        self, params: types.ListTaskPushNotificationConfigsRequest, context: _Context
    ) -> types.ListTaskPushNotificationConfigsResponse:
        with self._hiding_causes:
            agent, request = await self._open(context)
            self._need_webhooks(agent)
            record = await agent.records.owned(params.task_id, request.caller)
            configs = [webhook.config for webhook in record.webhooks]
            return types.ListTaskPushNotificationConfigsResponse(configs=configs)

    async def on_delete_task_push_notification_config(
        self, params: types.DeleteTaskPushNotificationConfigRequest, context: _Context
    ) -> None:
        with self._hiding_causes:
            agent, request = await self._open(context)
            self._need_webhooks(agent)
            record = await agent.records.owned(params.task_id, request.caller)
            remove = partial(remove_webhook, task_id=params.task_id, webhook_id=params.id)
            await agent.records.change(record.conversation, remove)

    async def on_get_extended_agent_card(
        self, params: types.GetExtendedAgentCardRequest, context: _Context
    ) -> AgentCard:
        with self._hiding_causes:
            agent, request = await self._open(context)
            if not self._public_card(agent).capabilities.extended_agent_card:
                raise errors.UnsupportedOperationError("This agent has no extended card.")
            if self._cards.extend is None:
                raise errors.ExtendedAgentCardNotConfiguredError
            if request.caller is None:
                challenge = {"WWW-Authenticate": 'Bearer realm="a2a"'}
                raise Refusal(401, "The extended card is for signed-in callers.", challenge)
            return self._cards.build(agent.profile, request.address(), extended=True)

    def _need_an_output_mode(self, agent: Runtime, accepts: Sequence[str]) -> None:
        card = self._public_card(agent)
        offered = [*card.default_output_modes, *(m for s in card.skills for m in s.output_modes)]
        if not any(matches(mode, accepts) for mode in offered):
            raise errors.ContentTypeNotSupportedError(
                f"This agent answers with {', '.join(offered)}. Add one to acceptedOutputModes."
            )

    def _need_streaming(self, agent: Runtime) -> None:
        if not self._public_card(agent).capabilities.streaming:
            raise errors.UnsupportedOperationError("This agent does not stream. Use SendMessage.")

    def _need_webhooks(self, agent: Runtime) -> Webhooks:
        if agent.webhooks is None or not self._public_card(agent).capabilities.push_notifications:
            raise errors.PushNotificationNotSupportedError(
                "This agent sends no webhooks. Its owner can turn them on with webhooks=."
            )
        return agent.webhooks
