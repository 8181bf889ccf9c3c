"""The same turns, behind a request handler that somebody else built."""

from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.types import Message, Part, Role, SendMessageRequest, Task, TaskState
from a2a.utils.errors import A2AError, ContentTypeNotSupportedError, InvalidParamsError
from starlette.datastructures import Headers

from any2a.adapter.workspace import Credentials
from any2a.auth.scheme import bearer_token
from any2a.server.errors import Refusal, hide
from any2a.server.messages.intake import take_in
from any2a.server.messages.tasks import WAITING, copy_of, set_status, status_update
from any2a.server.service import Service
from any2a.wire.parts import text_part

_STILL_WAITING = (InvalidParamsError, ContentTypeNotSupportedError, Refusal)


class Executor(AgentExecutor):
    """An a2a-sdk `AgentExecutor`. Call `aclose` at shutdown if the agent holds resources."""

    def __init__(self, service: Service) -> None:
        self._service = service

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        known = context.current_task
        resumes = known is not None and known.status.state in WAITING
        request = SendMessageRequest(
            message=context.message, configuration=context.configuration, metadata=context.metadata
        )
        if not resumes:
            request.message.task_id = ""
        options = self._service.options
        try:
            agent = await self._service.start()
            incoming = take_in(
                request,
                _caller(context),
                agent.profile,
                options,
                streamed=True,
                credentials=_credentials(context),
            )
            # The handler has made a task for this message, so a repeat cannot be folded.
            record, live = await agent.engine.submit(
                incoming, task_id=context.task_id, deduplicate=False
            )
        except Exception as error:
            task = _turned_away(context, error, resumes=resumes, debug=options.debug)
            await event_queue.enqueue_event(status_update(task) if known else task)
            return
        await event_queue.enqueue_event(
            status_update(record.task) if known else copy_of(record.task)
        )
        if live:
            async for update in live.updates():
                await event_queue.enqueue_event(update)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        engine = (await self._service.start()).engine
        try:
            task = await engine.cancel(
                context.task_id or "", _caller(context), _credentials(context)
            )
        except A2AError:
            # Only the handler's store knows this task, so there is no work to stop.
            task = Task(id=context.task_id, context_id=context.context_id)
            set_status(task, TaskState.TASK_STATE_CANCELED)
        await event_queue.enqueue_event(status_update(task))

    async def aclose(self) -> None:
        await self._service.stop()


def _caller(context: RequestContext) -> str | None:
    user = context.call_context.user
    return user.user_name if user.is_authenticated else None


def _credentials(context: RequestContext) -> Credentials:
    headers = Headers(context.call_context.state.get("headers", {}))
    return Credentials(bearer_token(headers) or None, headers=headers)


def _turned_away(context: RequestContext, error: Exception, *, resumes: bool, debug: bool) -> Task:
    """Raising would fail the task, even one that should go on waiting, and show the error."""
    task = Task(id=context.task_id, context_id=context.context_id)
    if not isinstance(error, A2AError | Refusal):
        reason = f"The agent failed; its log has the cause. {hide(error, debug=debug)}"
        set_status(task, TaskState.TASK_STATE_FAILED, reason)
    elif resumes and context.current_task and isinstance(error, _STILL_WAITING):
        asked = context.current_task.status
        set_status(task, asked.state, [text_part(f"{error}\n"), *_requests(context.current_task)])
    else:
        set_status(task, TaskState.TASK_STATE_REJECTED, str(error))
    return task


def _requests(task: Task) -> list[Part]:
    said = [*task.history, task.status.message]
    last = next((m for m in reversed(said) if m.role == Role.ROLE_AGENT), Message())
    return [part for part in last.parts if part.HasField("data")]
