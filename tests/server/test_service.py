"""Making, starting and stopping an agent."""

import subprocess
import sys

import httpx
import pytest

from any2a import serve, to_a2a
from tests.server.hosting.rigs import Stock
from tests.support import Wire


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


@pytest.mark.parametrize(
    ("own_name", "given_name", "stored", "warns"),
    [
        ("root_agent", None, True, True),
        ("root_agent", "root_agent", True, False),
        ("root_agent", None, False, False),
        ("stock", None, True, False),
    ],
)
def test_a_stock_name_in_a_database_gets_a_warning(
    served, tmp_path, caplog, own_name, given_name, stored, warns
):
    def agent(text):
        return text

    agent.__name__ = own_name
    served(agent, name=given_name, store=f"sqlite:///{tmp_path}/a.db" if stored else None)
    assert ("stock name" in caplog.text) == warns


AS_IT_WAS = """
import asyncio, logging, threading
from concurrent.futures import ThreadPoolExecutor
import httpx

async def main():
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2, "the-hosts"))
    from any2a import RemoteAgent, to_a2a

    app = to_a2a(lambda text: text)
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "hi"}]}
    async with app.router.lifespan_context(app):
        http = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
        reply = await http.post("/message:send?A2A-Version=1.0", json={"message": message})
        assert "COMPLETED" in reply.text, reply.text
    assert (await asyncio.to_thread(threading.current_thread)).name.startswith("the-hosts")
    assert asyncio.all_tasks() == {asyncio.current_task()}

asyncio.run(main())
loggers = [logging.root, *logging.root.manager.loggerDict.values()]
assert not [each for each in loggers if getattr(each, "filters", None)]
assert not logging.root.handlers
"""


def test_importing_and_serving_leave_the_host_as_it_was():
    subprocess.run([sys.executable, "-c", AS_IT_WAS], check=True)
