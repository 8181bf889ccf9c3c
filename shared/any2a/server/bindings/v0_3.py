"""a2a-sdk's routes for A2A 0.3, with a malformed request reported as the caller's fault.

They turn a request into its 1.0 form before the handler sees it. Left alone, they report a value
that has no such form as an internal error, in the exception's own words.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager
from typing import Any, TypeVar, cast

from a2a.compat.v0_3.jsonrpc_adapter import JSONRPC03Adapter
from a2a.compat.v0_3.rest_adapter import REST03Adapter
from a2a.server.context import ServerCallContext
from a2a.utils.errors import A2AError, InternalError, InvalidParamsError
from google.protobuf.json_format import ParseError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from any2a.server.bindings.fast_path import Endpoint, method_of
from any2a.server.bindings.gate import PARSED, GateContexts, release_body
from any2a.server.bindings.handler import UNDERSTOOD, Handler
from any2a.server.errors import hide

T = TypeVar("T")


def with_old_methods(route: Endpoint, handler: Handler, grace: float) -> Endpoint:
    """An irregular envelope still goes to `route`, which says what is wrong with it."""
    adapter = JSONRPC03Adapter(handler, GateContexts(), grace)
    adapter.handler = guarded(adapter.handler)

    async def endpoint(request: Request) -> Response:
        if not adapter.supports_method(method_of(request.scope[PARSED])):
            return await route(request)
        body = request.scope[PARSED]
        await release_body(request)
        return await adapter.handle_request(body["id"], body["method"], body, request)

    return endpoint


def old_rest_routes(handler: Handler, grace: float) -> list[Route]:
    adapter = REST03Adapter(handler, GateContexts(), grace)
    adapter.handler = guarded(adapter.handler)
    return [Route(path, call, methods=[verb]) for (path, verb), call in adapter.routes().items()]


def guarded(translator: T) -> T:
    """Wrap one of a2a-sdk's 0.3 handlers, whose methods all take a request and its context."""
    return cast(T, _Guarded(translator))


def malformed(error: Exception) -> InvalidParamsError:
    if isinstance(error, ParseError):
        return InvalidParamsError(str(error))  # It names the field.
    return InvalidParamsError(
        "The request has a value that cannot be read. Check that each part has its content, that "
        "a file's bytes are base64, and that numbers are in range."
    )


class _Guarded:
    def __init__(self, translator: object) -> None:
        self._translator = translator

    def __getattr__(self, name: str) -> Callable[[Any, ServerCallContext], Any]:
        method = getattr(self._translator, name)

        def call(request: Any, context: ServerCallContext) -> Any:
            pending = method(request, context)
            return (_stream if isinstance(pending, AsyncGenerator) else _result)(pending, context)

        return call


async def _result(result: Awaitable[T], context: ServerCallContext) -> T:
    with _only_a2a_errors(context):
        return await result


async def _stream(events: AsyncGenerator[T], context: ServerCallContext) -> AsyncGenerator[T]:
    with _only_a2a_errors(context):
        async with aclosing(events):
            async for event in events:
                yield event


@contextmanager
def _only_a2a_errors(context: ServerCallContext) -> Iterator[None]:
    try:
        yield
    except A2AError:
        raise
    except Exception as error:
        if UNDERSTOOD not in context.state:
            raise malformed(error) from None
        raise InternalError(f"The reply has no form in 0.3. {hide(error, debug=False)}") from None
