import os
import signal
import socket
import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import uvicorn

from any2a import to_a2a
from any2a.cli import serving
from any2a.testing import Call, Hold, ScriptedModel
from tests.cli.agents import write
from tests.cli.processes import read_until, running, wait_until_served

COUNTER = """
def counter(turn):
    count = (turn.load(int) or 0) + 1
    turn.save(b"%d" % count)
    return f"Message {count}"
"""


@pytest.fixture(autouse=True)
def agent_file(in_empty_folder):
    Path("agent.py").write_text(COUNTER)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as sock:
        return sock.getsockname()[1]


def test_the_printed_addresses_work_and_a_store_outlives_the_process(any2a):
    command = ["serve", "agent.py", "--port", "0", "--store", "sqlite:///agent.db"]
    with running(*command, "--grpc-port", free_port()) as process:
        url, printed = wait_until_served(process)
        addresses = dict(line.split() for line in printed.splitlines() if len(line.split()) == 2)

        assert url.startswith("http://127.0.0.1:")
        assert "Warning" not in printed
        assert httpx.get(addresses["Card"]).json()["name"] == "counter"
        assert "<title>Playground" in httpx.get(addresses["Playground"]).text
        assert f"{addresses['gRPC']} answers" in any2a("check", url, "--strict").stdout
        assert any2a("call", url, "hi", "--context", "ours").stdout == "Message 1\n"

        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[0].decode()

    public = "https://agents.example.com/counter"
    with running(*command, "--url", public, "--no-playground") as process:
        url, printed = wait_until_served(process)
        card = httpx.get(f"{url}/.well-known/agent-card.json").json()
        message = {"messageId": "2", "contextId": "ours", "role": "ROLE_USER"}
        sent = httpx.post(
            f"{url}/message:send",
            json={"message": {**message, "parts": [{"text": "hi"}]}},
            headers={"A2A-Version": "1.0"},
        )

        assert card["supportedInterfaces"][0]["url"].rstrip("/") == public
        assert "Playground" not in printed
        assert sent.json()["task"]["artifacts"][0]["parts"][0]["text"] == "Message 2"


def test_reload_serves_the_edited_file_and_outlives_a_broken_one(any2a):
    def edit(source, seconds):
        Path("agent.py").write_text(source)
        # Python trusts cached bytecode whose source has the same size and second.
        os.utime("agent.py", (seconds, seconds))

    later = Path("agent.py").stat().st_mtime + 10
    with running("serve", "agent.py", "--port", "0", "--reload") as process:
        url, _ = wait_until_served(process)
        edit("def broken(", later)
        read_until(process.stdout.fileno(), "SyntaxError")
        edit("def agent(text): return 'Edited'", later + 10)
        wait_until_served(process)

        assert any2a("call", url, "hi").stdout == "Edited\n"


def test_reload_watches_the_project_and_not_its_environments():
    for name in ["shop/tools.py", "env/pyvenv.cfg", "env/lib/x.py", ".tox/x.py", "shop/notes.txt"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    config = uvicorn.Config("agent.py", reload=True, log_config=None)

    watched = serving._Reload(config, target=print, sockets=[]).iter_py_files()

    assert sorted(watched) == [Path("agent.py").resolve(), Path("shop/tools.py").resolve()]


@pytest.mark.parametrize(("token", "warns"), [(None, True), ("s3cret", False)])
def test_a_wider_host_warns_unless_there_is_auth(any2a, monkeypatch, token, warns):
    """The socket is bound but never listens, so the test opens nothing to the network."""

    class Unrun:
        ready, started = Future(), True

        def run(self, sockets): ...

    def bind(host, port):
        sock = socket.socket()
        sock.bind((host, port))
        return sock

    monkeypatch.setattr(serving, "listen", bind)
    monkeypatch.setattr(serving, "DrainingServer", lambda app, **config: Unrun())

    result = any2a(
        "serve", "agent.py", "--host", "0.0.0.0", "--port", "0", env={"A2A_TOKEN": token}
    )

    assert result.exit_code == 0
    assert ("Set A2A_TOKEN" in result.stderr) is warns


@pytest.mark.parametrize("option", ["--port", "--grpc-port"])
def test_a_busy_port_is_named(any2a, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        result = any2a("serve", "agent.py", "--port", "0", option, port)

    assert result.exit_code == 1
    assert port in result.stderr


def test_a_server_that_cannot_start_exits_with_1_and_prints_no_address():
    with running("serve", "agent.py", "--port", "0", "--store", "sqlite:///agent.py") as process:
        printed = process.communicate()[0].decode()

    assert process.returncode == 1
    assert printed.splitlines()[-1].startswith("Error: ")
    assert "Serving" not in printed
    assert "Traceback" not in printed


def test_an_option_that_a_made_app_would_ignore_is_refused(any2a):
    Path("made.py").write_text(f"from any2a import to_a2a\n{COUNTER}\napp = to_a2a(counter)")

    result = any2a("serve", "made.py", "--port", "0", "--store", "sqlite:///agent.db")

    assert result.exit_code == 2
    assert "Pass store= to its to_a2a() call" in result.stderr


def test_debug_shows_a_caller_the_exception(any2a):
    Path("agent.py").write_text("def agent(text): raise KeyError('shelf 9')")
    with running("serve", "agent.py", "--port", "0", "--debug") as process:
        url, _ = wait_until_served(process)

        assert "KeyError: 'shelf 9'" in any2a("call", url, "hi").stderr


def test_several_targets_are_served_under_their_names(any2a):
    Path("other.py").write_text("def shouter(text): return text.upper()")
    with running("serve", "agent.py", "other.py", "--port", "0") as process:
        url, printed = wait_until_served(process)

        assert f"any2a chat {url}/shouter" in printed
        assert any2a("call", f"{url}/shouter", "hi").stdout == "HI\n"
        assert any2a("call", f"{url}/counter", "hi").stdout == "Message 1\n"


HOST = """
from contextlib import asynccontextmanager
from starlette.applications import Starlette
from starlette.middleware.gzip import GZipMiddleware
from any2a import to_a2a

opened = []

@asynccontextmanager
async def lifespan(app):
    opened.append("Open")
    yield

inner = Starlette(lifespan=lifespan)
inner.mount("/agents/door", to_a2a(lambda text: opened[0], name="door"))
app = GZipMiddleware(inner)
"""


def test_an_app_that_mounts_agents_is_served_with_its_lifespan(any2a):
    Path("agent.py").write_text(HOST)
    with running("serve", "--port", "0") as process:
        url, _ = wait_until_served(process)

        assert any2a("call", f"{url}/agents/door", "hi").stdout == "Open\n"


def test_workers_share_a_conversation_under_the_given_name(any2a):
    naming = ["--name", "tally", "--description", "Counts.", "--store", "sqlite:///agent.db"]
    with running("serve", "--port", "0", "--workers", "2", *naming) as process:
        url, printed = wait_until_served(process)
        answers = [any2a("call", url, "hi", "--context", "ours").stdout for _ in range(4)]

        assert printed.count("Started server process") == 2
        assert any2a("card", url).stdout.startswith("tally 1.0.0\nCounts.")
        assert answers == [f"Message {count}\n" for count in (1, 2, 3, 4)]


def test_workers_without_a_store_are_refused():
    with running("serve", "--port", "0", "--workers", "2") as process:
        printed = process.communicate()[0].decode()

    assert process.returncode == 2
    assert "--workers needs a store" in printed


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        ("--workers 2 --reload", "one process only"),
        ("agent.py other.py --name shop", "for one agent"),
    ],
)
def test_options_that_do_not_go_together_are_refused(any2a, arguments, cure):
    result = any2a("serve", *arguments.split())

    assert (result.exit_code, cure in result.stderr) == (2, True)


def test_a_stock_name_in_a_database_gets_a_warning():
    Path("agent.py").write_text("def root_agent(text): return text")
    with running("serve", "--port", "0", "--store", "sqlite:///agent.db") as process:
        assert "stock name 'root_agent'" in wait_until_served(process)[1]


def test_the_flags_for_a_turn_reach_the_agent(any2a):
    Path("agent.py").write_text(
        "from any2a.adapter import Answer, Usage, current_turn\n"
        "def writer(text):\n"
        "    current_turn().add_usage(Usage(3, 2, 1))\n"
        "    yield 'Draft'\n"
        "    yield Answer('Final')\n"
    )
    Path("sums.xlsx").write_bytes(b"PK\xff")
    flags = ["--no-stream", "--usage", "--tool-files", "*/*"]
    with running("serve", "--port", "0", *flags) as process:
        url, _ = wait_until_served(process)
        result = any2a("call", url, "hi", "--file", "sums.xlsx")
        parts = [{"text": "hi"}]
        stream = httpx.post(
            f"{url}/message:stream",
            json={"message": {"messageId": "1", "role": "ROLE_USER", "parts": parts}},
            headers={"A2A-Version": "1.0"},
        )

    assert result.stdout == "Final\n" and "Tokens: 3 in" in result.stderr
    assert "Final" in stream.text and "Draft" not in stream.text


def test_durable_needs_a_store(any2a):
    result = any2a("serve", "--port", "0", "--durable")

    assert (result.exit_code, "store" in result.stderr) == (2, True)


ORDERS = """
import os
from pydantic_ai import Agent
from any2a import Factory
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

def order(sku: str) -> str:
    with open("orders.txt", "a") as orders:
        orders.write(sku)
    return "Ordered."

def make_agent():
    provider = OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key="test")
    return Agent(OpenAIChatModel("any", provider=provider), name="orders", tools=[order])

agent = Factory(make_agent)
"""


def test_a_durable_job_of_a_factory_outlives_its_process(any2a):
    hold = Hold()
    command = ["serve", "--port", "0", "--durable", "--store", "sqlite:///agent.db"]
    with ScriptedModel([[hold, Call("order", sku="LAMP")], lambda r: r.results[0]]) as model:
        write({"agent.py": ORDERS, ".env": f"MODEL_URL={model.url}"})
        with running(*command) as process:
            url, _ = wait_until_served(process)
            job = any2a("call", url, "A lamp.", "--no-wait").stdout.strip()
            assert hold.reached.wait(30)
            process.terminate()
            while accepts_work(url):
                time.sleep(0.05)
            hold.release()
            process.wait()
        assert len(model.requests) == 1

        with running(*command) as process:
            done = any2a("task", wait_until_served(process)[0], job, "--follow")

    assert (done.exit_code, done.stdout) == (0, "Ordered.\n")
    assert Path("orders.txt").read_text() == "LAMP"


def accepts_work(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health").is_success
    return False


def test_idle_connections_outlast_a_load_balancers_minute():
    assert serving.DrainingServer(to_a2a(lambda text: text)).config.timeout_keep_alive > 60
