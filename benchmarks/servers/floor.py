"""The floors: bare Starlette giving the least reply that passes, and an agent with no server."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from benchmarks import agents

_COMPLETED = {"status": {"state": "TASK_STATE_COMPLETED"}}


def echo(run: Callable[[str], Awaitable[str]] = agents.echo) -> Starlette:
    async def endpoint(request: Request) -> Response:
        answer = {"parts": [{"text": await run(await _text(request))}]}
        return JSONResponse({"result": {"task": {**_COMPLETED, "artifacts": [answer]}}})

    return _app(endpoint)


def write() -> Starlette:
    async def events(text: str) -> AsyncIterator[str]:
        async for token in agents.write(text):
            update = {"artifact": {"parts": [{"text": token}]}, "append": True}
            yield f"data: {json.dumps({'result': {'artifactUpdate': update}})}\n\n"
        yield f"data: {json.dumps({'result': {'statusUpdate': _COMPLETED}})}\n\n"

    async def endpoint(request: Request) -> Response:
        return StreamingResponse(events(await _text(request)), media_type="text/event-stream")

    return _app(endpoint)


def direct(run: Callable[[str], Awaitable[str]]) -> Starlette:
    """One request runs the agent on a whole round's texts, so HTTP adds next to nothing."""

    async def endpoint(request: Request) -> Response:
        texts = (await request.json())["params"]["texts"]
        return JSONResponse({"result": {"answers": [await run(text) for text in texts]}})

    return _app(endpoint)


async def _text(request: Request) -> str:
    return str((await request.json())["params"]["message"]["parts"][0]["text"])


def _app(endpoint: Callable[[Request], Awaitable[Response]]) -> Starlette:
    return Starlette(routes=[Route("/", endpoint, methods=["POST"])])
