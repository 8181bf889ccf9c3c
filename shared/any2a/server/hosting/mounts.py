"""Agents inside a larger app."""

import re
from collections.abc import Iterator, Sequence

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route

from any2a.server.app import AgentApp
from any2a.server.health import OK, health_response, ping_response


def agents_in(app: object) -> dict[AgentApp, str]:
    """Each agent that `app` is, wraps or mounts, with its path: "" or one like "/agents/stock"."""
    return dict(_walk(app, "", set()))


def _walk(app: object, path: str, seen: set[int]) -> Iterator[tuple[AgentApp, str]]:
    if id(app) in seen:
        return
    seen.add(id(app))
    if isinstance(app, AgentApp):
        yield app, path
        return
    if isinstance(app, Mount):
        path += app.path
    routes = getattr(app, "routes", None)
    # By convention, middleware keeps what it wraps as `app`.
    inner = [getattr(app, "app", None), *(routes if isinstance(routes, list) else ())]
    for each in inner:
        if each is not None:
            yield from _walk(each, path, seen)


class SideBySide(Starlette):
    """Several agents, each at its name. `DrainingServer` starts them, as only then is it known."""

    def __init__(self, agents: Sequence[AgentApp]) -> None:
        self.agents = agents
        super().__init__(routes=[Route("/health", self._health), Route("/ping", self._ping)])

    async def mount_by_name(self) -> None:
        taken = {"health", "ping"}
        for agent in self.agents:
            name = (await agent.card("http://localhost")).name
            segment = re.sub(r"[^\w-]+", "-", name).strip("-") or "agent"
            if segment in taken:
                raise ValueError(
                    f"The agent {name!r} cannot be served at /{segment}, which is taken. "
                    "Give each agent a name of its own."
                )
            taken.add(segment)
            self.mount(f"/{segment}", agent)
        self.add_route("/", self._index)

    async def _index(self, request: Request) -> Response:
        base = str(request.base_url).rstrip("/")
        return JSONResponse({"agents": [base + path for path in agents_in(self).values()]})

    async def _status(self) -> str:
        for agent in self.agents:
            if (status := await agent.service.health()) != OK:
                return status
        return OK

    async def _health(self, request: Request) -> Response:
        return health_response(await self._status())

    async def _ping(self, request: Request) -> Response:
        return ping_response(await self._status(), any(a.service.busy for a in self.agents))
