"""Agents inside another app, and side by side."""

import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest
from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.authentication import AuthCredentials, AuthenticationBackend, SimpleUser
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import JSONResponse
from starlette.testclient import TestClient

from any2a import Limits, RemoteAgent, to_a2a
from any2a.auth import Tokens
from any2a.server.hosting import DrainingServer, SideBySide, agents_in
from tests.server.hosting.rigs import Stock, addresses, hosted, run_by
from tests.support import RpcError, Wire, answer, eventually, message, said


async def test_agents_share_a_fastapi_app_with_no_start_up_code(tmp_path):
    app, store = FastAPI(), f"sqlite:///{tmp_path}/agents.db"
    app.mount("/agents/stock", to_a2a(Stock(), store=store))
    app.mount("/agents/écho", to_a2a(lambda text: text, name="echo", store=store))
    async with hosted(app) as url:
        first_requests = [Wire(f"{url}/agents/stock").send("hi") for _ in range(5)]
        assert [answer(task) for task in await asyncio.gather(*first_requests)] == ["3"] * 5
        assert addresses(await Wire(f"{url}/agents/stock").card()) == {f"{url}/agents/stock"}
        async with RemoteAgent(f"{url}/agents/écho") as echo:
            assert (await echo.ask("hi")).text == "hi"


def test_starlettes_test_client_works():
    client = TestClient(to_a2a(Stock()), headers={"A2A-Version": "1.0"})
    for _ in range(2):
        reply = client.post("/message:send", json={"message": message("hi")})
        assert answer(reply.json()["task"]) == "3"


def test_a_middleware_may_pass_the_headers_on_as_a_generator():
    app = to_a2a(Stock(), auth=Tokens({"s3cret": "service"}), extended_card=lambda card: card)

    async def filtering(scope, receive, send):
        headers = (pair for pair in scope["headers"] if pair[0] != b"cookie")
        await app(scope | {"headers": headers}, receive, send)

    sent = {"A2A-Version": "1.0", "Authorization": "Bearer s3cret", "Host": "shop.example"}
    card = TestClient(filtering, headers=sent).get("/extendedAgentCard").json()

    assert {address.rstrip("/") for address in addresses(card)} == {"http://shop.example"}


class Namesake(SimpleUser):
    display_name = "Same Name"


class ByHeader(AuthenticationBackend):
    async def authenticate(self, connection):
        if user := connection.headers.get("x-user"):
            return AuthCredentials(), Namesake(user)
        return None


async def test_the_host_apps_identity_names_the_caller_but_replaces_no_auth():
    app = Starlette()
    app.add_middleware(AuthenticationMiddleware, backend=ByHeader())
    app.mount("/open", to_a2a(lambda turn: turn.caller))
    app.mount("/locked", to_a2a(lambda turn: turn.caller, auth=Tokens({"s3cret": "service"})))
    async with hosted(app) as url:
        one, two = (Wire(f"{url}/open", headers={"X-User": user}) for user in ("u1", "u2"))
        task = await one.send("who")
        assert answer(task) == "u1"
        with pytest.raises(RpcError, match="not found"):
            await two.get(task)
        with pytest.raises(RpcError, match="Credentials are missing"):
            await Wire(f"{url}/locked", headers={"X-User": "u1"}).send("who")


def draining(app):
    return run_by(DrainingServer(app, log_config=None))


async def test_mounted_agents_start_and_drain_inside_the_hosts_own_lifespan(clerk):
    @asynccontextmanager
    async def lifespan(app):
        clerk.note("host started")
        yield {"greeting": "hello"}
        clerk.note("host stopped")

    site, inner, stock = FastAPI(lifespan=lifespan), Starlette(), Stock()
    site.add_route("/greet", lambda request: JSONResponse(request.state.greeting))
    inner.mount("/clerk", to_a2a(clerk.clerk, limits=Limits(drain_seconds=0.05)))
    inner.mount("/stock", GZipMiddleware(to_a2a(stock)))
    site.mount("/agents", inner)
    app = GZipMiddleware(site)
    assert list(agents_in(app).values()) == ["/agents/clerk", "/agents/stock"]

    async with draining(app) as url:
        assert (await Wire(url).http("GET", "/greet")).json() == "hello"
        waiting = asyncio.create_task(Wire(f"{url}/agents/clerk").send("hold"))
        await eventually(lambda: "holding hold" in clerk.notes())
    assert "shut down" in said(await waiting)
    assert clerk.notes() == ["host started", "holding hold", "stopped hold", "host stopped"]
    assert stock.closed == 1


async def test_a_mounted_agent_that_cannot_start_stops_the_start(tmp_path):
    site, stock = Starlette(), Stock()
    site.mount("/good", to_a2a(stock))
    site.mount("/bad", to_a2a(lambda text: text, store=f"sqlite:///{tmp_path}/a.db"))
    with pytest.raises(ValueError, match="Pass name="):
        async with draining(site):
            pass
    assert stock.closed == 1


async def test_agents_side_by_side_are_at_their_names_and_share_one_health():
    echo = to_a2a(lambda text: text, name="echo")
    async with draining(SideBySide([to_a2a(Stock()), echo])) as url:
        site = Wire(url)
        assert (await site.http("GET")).json() == {"agents": [f"{url}/stock-desk", f"{url}/echo"]}
        for name, expected in [("stock-desk", "3"), ("echo", "hi")]:
            async with RemoteAgent(f"{url}/{name}") as remote:
                assert (await remote.ask("hi")).text == expected
        assert (await site.http("GET", "/ping")).json() == {"status": "Healthy"}
        await echo.service.drain(0)
        assert (await site.http("GET", "/health")).json() == {"status": "draining"}


@pytest.mark.parametrize("names", [["a b", "a-b"], ["health"]])
async def test_two_things_cannot_have_one_path(names):
    apps = [to_a2a(lambda text: text, name=name) for name in names]
    with pytest.raises(ValueError, match="name of its own"):
        async with draining(SideBySide(apps)):
            pass


async def test_an_idle_connection_outlasts_a_load_balancers(monkeypatch):
    loop = asyncio.get_running_loop()
    async with draining(to_a2a(Stock())) as url:
        reader, writer = await asyncio.open_connection("127.0.0.1", httpx.URL(url).port)
        clock = loop.time
        for idle in (0, 610):
            monkeypatch.setattr(loop, "time", lambda idle=idle: clock() + idle)
            await asyncio.sleep(0.001)  # The timers that are now due go first.
            writer.write(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert b"200 OK" in await reader.readuntil(b"}")
        writer.close()
