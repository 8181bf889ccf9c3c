"""The app under uvicorn, in another app, behind a proxy, and in a thread."""

import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest
import uvicorn
from a2a.server.request_handlers import DefaultRequestHandlerV2
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentSkill
from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.authentication import AuthCredentials, AuthenticationBackend, SimpleUser
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.testclient import TestClient

from any2a import Answer, RemoteAgent, serve, to_a2a, to_executor
from any2a.adapter import Adapter, Profile, Tool
from any2a.auth import Tokens
from any2a.server.hosting import listen
from tests.support import RpcError, Wire, answer, eventually, message, request_ids, said, state


@asynccontextmanager
async def hosted(app):
    with listen("127.0.0.1", 0) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        running = asyncio.create_task(server.serve([listener]))
        await eventually(lambda: server.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        await running


def addresses(card):
    return {interface["url"].rstrip("/") for interface in card["supportedInterfaces"]}


class Stock(Adapter):
    closed = 0

    async def describe(self):
        tools = [
            Tool("check", "Count an item.\n\n    In stock only.\n\n    Args:\n        sku: Which."),
            Tool("check", "The same tool, of a sub-agent."),
            Tool("order"),
            Tool("write_off", "Secret."),
        ]
        return Profile(name="stock desk", description="Knows the stock.", tools=tools)

    async def run(self, turn):
        yield Answer("3")

    async def aclose(self):
        self.closed += 1


async def test_the_card_has_a_skill_for_the_agent_and_each_visible_tool(served):
    card = await Wire(served(Stock(), hide_tools=["write_off"], version="2.1")).card()
    assert card["version"] == "2.1"
    assert [(skill["id"], skill["name"], skill["description"]) for skill in card["skills"]] == [
        ("stock-desk", "stock desk", "Knows the stock."),
        ("stock-desk-check", "check", "Count an item.\n\nIn stock only."),
        ("stock-desk-order", "order", "The order tool."),
    ]


async def test_skills_can_be_written_by_hand(served):
    def edit(card):
        del card.skills[:]
        card.skills.append(AgentSkill(id="s", name="Stock", description="Counts.", tags=["s"]))

    card = await Wire(served(Stock(), card=edit)).card()
    assert [skill["id"] for skill in card["skills"]] == ["s"]


def test_a_misspelt_hidden_tool_is_reported(served, caplog):
    served(Stock(), hide_tools=["write_of"])
    assert "hide_tools names ['write_of']" in caplog.text


async def test_the_card_names_the_address_that_the_caller_used(served):
    server = served(Stock())
    for url in (server.url, server.url.replace("127.0.0.1", "localhost")):
        assert addresses(await Wire(url).card()) == {url}


async def test_behind_a_proxy_the_card_has_the_public_scheme_host_and_path(replica, tmp_path):
    server = await replica(f"sqlite:///{tmp_path}/a.db", "--root-path", "/stock")
    proxied = Wire(server, headers={"Host": "agents.example.com", "X-Forwarded-Proto": "https"})
    assert addresses(await proxied.card()) == {"https://agents.example.com/stock"}


async def test_url_fixes_the_address(served):
    card = await Wire(served(Stock(), url="https://agents.example.com/stock/")).card()
    assert addresses(card) == {"https://agents.example.com/stock"}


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


async def test_serve_stops_and_closes_the_adapter_once():
    stock = Stock()
    with serve(stock) as server:
        assert (await Wire(server).http("GET", "/health")).json() == {"status": "ok"}
    server.stop()
    assert stock.closed == 1
    with pytest.raises(httpx.ConnectError):
        await Wire(server).card()


def test_a_busy_port_is_named(served):
    port = int(served(Stock()).url.rpartition(":")[2])
    with pytest.raises(OSError, match=f"Cannot listen on 127.0.0.1:{port}: .* Choose another"):
        serve(Stock(), port=port)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"url": "agents.example.com"}, "whole address"),
        ({"store": "agents.db"}, "sqlite:///agents.db"),
        ({"store": "sqlite://"}, "needs a file"),
        ({"auth": "s3cret"}, "auth= takes Tokens"),
        ({"auth": []}, "auth= takes Tokens"),
        ({"webhooks": "hooks.example.com"}, "list of hosts"),
        ({"limits": {"tasks": 1}}, "takes any2a.Limits"),
        ({"signing_key": "key"}, "Pass url="),
    ],
)
def test_a_wrong_option_names_the_cure(options, problem):
    with pytest.raises((TypeError, ValueError), match=problem):
        to_a2a(Stock(), **options)


@pytest.fixture
async def hand_built(clerk):
    executor = to_executor(clerk.clerk)
    card = AgentCard(name="clerk", capabilities=AgentCapabilities(streaming=True))
    handler = DefaultRequestHandlerV2(executor, InMemoryTaskStore(), card)
    async with hosted(Starlette(routes=create_jsonrpc_routes(handler, "/"))) as url:
        yield Wire(url)
    await handler.aclose()
    await executor.aclose()


async def test_the_executor_remembers_orders_and_hides_failures(hand_built, clerk):
    first = await hand_built.start("hold")
    second = await hand_built.start("fail", after=first)
    third = await hand_built.start("a", after=first)
    clerk.release()
    assert answer(await hand_built.settled(third)) == "hold | fail | a"
    assert answer(await hand_built.settled(first)) == "Working. Done."
    assert said(await hand_built.settled(second)).startswith("The agent failed; its log")


async def test_the_executor_keeps_a_task_waiting_until_it_is_approved(hand_built, clerk):
    task = await hand_built.send("order chairs")
    again = await hand_built.send({"data": {"answers": {"old": True}}}, after=task)
    assert (state(again), request_ids(again)) == ("input-required", request_ids(task))
    assert "No open request" in said(again)
    assert state(await hand_built.send("yes", contextId=task["contextId"])) == "rejected"
    assert state(await hand_built.send("yes", after=task)) == "completed"
    assert clerk.notes() == ["ran order chairs"]


async def test_the_executor_cancels(hand_built, clerk):
    task = await hand_built.start("hold")
    await eventually(clerk.notes)
    assert state(await hand_built.cancel(task)) == "canceled"
    assert answer(await hand_built.send("a", after=task)) == "hold | a"
    assert "stopped hold" in clerk.notes()
