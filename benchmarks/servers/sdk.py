"""The same functions on a plain a2a-sdk server: its default handler and stores, as they come."""

from collections.abc import Awaitable, Callable

from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import DatabaseTaskStore, InMemoryTaskStore, TaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard
from starlette.applications import Starlette

from benchmarks import agents

Work = Callable[[str, TaskUpdater], Awaitable[None]]

_DRIVERS = {"sqlite": "aiosqlite", "postgresql": "asyncpg"}  # What a2a-sdk's extras install.


class Executor(AgentExecutor):
    def __init__(self, work: Work) -> None:
        self._work = work

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work()
        await self._work(context.get_user_input(), updater)
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise NotImplementedError("No measure cancels a task.")


def echo(store: str | None = None) -> Starlette:
    async def work(text: str, updater: TaskUpdater) -> None:
        await updater.add_artifact([new_text_part(await agents.echo(text))])

    return _app(work, _database(store) if store else InMemoryTaskStore())


def write() -> Starlette:
    async def work(text: str, updater: TaskUpdater) -> None:
        append = False
        async for token in agents.write(text):
            await updater.add_artifact([new_text_part(token)], "answer", append=append)
            append = True

    return _app(work, InMemoryTaskStore())


def _database(url: str) -> TaskStore:
    from sqlalchemy.ext.asyncio import create_async_engine

    dialect, rest = url.split(":", 1)
    return DatabaseTaskStore(create_async_engine(f"{dialect}+{_DRIVERS[dialect]}:{rest}"))


def _app(work: Work, store: TaskStore) -> Starlette:
    card = AgentCard(name="agent", version="1", capabilities=AgentCapabilities(streaming=True))
    handler = DefaultRequestHandler(Executor(work), store, card)
    return Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
