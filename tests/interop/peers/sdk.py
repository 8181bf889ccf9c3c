"""a2a-sdk 1.0's server, for frameworks that supply only an executor."""

from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCard
from starlette.applications import Starlette


def app_of(executor, port):
    interface = {"url": f"http://127.0.0.1:{port}/", "protocol_binding": "JSONRPC"}
    card = AgentCard(
        name="shop",
        supported_interfaces=[interface | {"protocol_version": "1.0"}],
        capabilities={"streaming": True},
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
    )
    handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card)
    return Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
