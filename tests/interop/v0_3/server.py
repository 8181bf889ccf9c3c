"""An agent on a2a-sdk 0.3, at /<binding>/<streamed or blocking> on a listening socket."""

import socket
import sys

import uvicorn
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2ARESTFastAPIApplication, A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, DataPart, TextPart
from a2a.utils import new_task
from starlette.applications import Starlette
from starlette.routing import Mount


class Desk(AgentExecutor):
    async def execute(self, context, event_queue):
        task = context.current_task or new_task(context.message)
        if not context.current_task:
            await event_queue.enqueue_event(task)
        updater, text = TaskUpdater(event_queue, task.id, task.context_id), context.get_user_input()

        def saying(words):
            return updater.new_agent_message([TextPart(text=words)])

        await updater.start_work()
        if text == "order":
            return await updater.requires_input(saying("Approve place_order?"), final=True)
        if text == "reject":
            return await updater.reject(saying("We sell furniture only."))
        if context.current_task:
            await updater.add_artifact([TextPart(text="Ordered." if text == "yes" else "No.")])
        elif text == "report":
            await updater.add_artifact([TextPart(text="Three."), DataPart(data={"left": 3})])
        else:
            await updater.add_artifact([TextPart(text="You said: ")], "a")
            await updater.add_artifact([TextPart(text=text)], "a", append=True, last_chunk=True)
        return await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def mount(port, binding, mode):
    path = f"/{binding}/{mode}"
    card = AgentCard(
        name="desk",
        description="Answers for a furniture shop.",
        version="1.0.0",
        url=f"http://127.0.0.1:{port}{path}/",
        preferred_transport={"jsonrpc": "JSONRPC", "rest": "HTTP+JSON"}[binding],
        capabilities=AgentCapabilities(streaming=mode == "streamed"),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[],
    )
    application = A2ARESTFastAPIApplication if binding == "rest" else A2AStarletteApplication
    return Mount(
        path, application(card, DefaultRequestHandler(Desk(), InMemoryTaskStore())).build()
    )


listener = socket.socket(fileno=int(sys.argv[1]))
routes = [
    mount(listener.getsockname()[1], binding, mode)
    for binding in ("jsonrpc", "rest")
    for mode in ("streamed", "blocking")
]
uvicorn.Server(uvicorn.Config(Starlette(routes=routes), log_level="warning")).run([listener])
