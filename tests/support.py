"""A raw A2A client, and small things that many tests need."""

import asyncio
import inspect
import json
import os
import secrets
import socket
import ssl
import subprocess
import sys
import time
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path
from uuid import uuid4

import httpx

ROOT = Path(__file__).parent.parent
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading certificates is slow, and unneeded.


def free_port():
    """Below those that the system gives out, which another test can get while a server restarts."""
    while True:
        port = 12_000 + secrets.randbelow(20_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def eventually(check, seconds=40):
    """The first true value that `check` gives."""
    deadline = time.monotonic() + seconds
    while True:
        value = check()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        await asyncio.sleep(0.03)


class RpcError(Exception):
    """`code` is the binding's own, and `status` is HTTP's."""

    def __init__(self, message, code, *, status=None, details=(), headers=None):
        super().__init__(message)
        self.code, self.status, self.details, self.headers = code, status, details, headers


def message(*parts, after=None, **fields):
    """`after` is a task whose conversation goes on; if it waits, the message answers it."""
    if after:
        waits = state(after).endswith("required")
        fields = {"contextId": after["contextId"], **fields}
        fields = {"taskId": after["id"], **fields} if waits else fields
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    return {"messageId": uuid4().hex, "role": "ROLE_USER", "parts": parts, **fields}


def state(task):
    return task["status"]["state"].removeprefix("TASK_STATE_").lower().replace("_", "-")


def text_of(holder):
    return "".join(part.get("text", "") for part in holder["parts"])


def answer(task):
    return "".join(map(text_of, task.get("artifacts", [])))


def said(task):
    return text_of(task["status"]["message"])


def request_ids(task):
    parts = task["status"]["message"]["parts"]
    asked = next(p["data"] for p in parts if "requests" in p.get("data", {}))
    return [request["id"] for request in asked["requests"]]


class Wire:
    """JSON-RPC as it is on the wire, with nothing of any2a's client."""

    def __init__(self, server, token=None, headers=None):
        self.url = getattr(server, "url", server)
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        self.headers = httpx.Headers({"A2A-Version": "1.0", **bearer})
        self.headers.update(headers)

    def client(self):
        return httpx.AsyncClient(
            base_url=self.url, headers=self.headers, timeout=60, verify=_NO_TLS
        )

    async def http(self, method, path="/", **options):
        async with self.client() as client:
            return await client.request(method, path, **options)

    async def card(self):
        return (await self.http("GET", "/.well-known/agent-card.json")).json()

    async def replies(self, method, path, **options):
        """Yields the response with its JSON, or with that of each of its events."""
        async with self.client() as client, client.stream(method, path, **options) as response:
            if response.headers["content-type"].startswith("text/event-stream"):
                async for line in response.aiter_lines():
                    if line.startswith("data:"):
                        yield response, json.loads(line.removeprefix("data:"))
            else:
                yield response, json.loads(await response.aread())

    async def results(self, method, **params):
        """Yields an operation's result, or each event of its stream. Other bindings replace it."""
        request = {"jsonrpc": "2.0", "id": "7", "method": method, "params": params}
        async with aclosing(self.replies("POST", "/", json=request)) as replies:
            async for response, reply in replies:
                assert reply["jsonrpc"] == "2.0"
                assert response.is_error or reply["id"] == "7"
                if "error" in reply:
                    raise error_in(response, reply["error"], "data")
                yield reply["result"]

    async def call(self, method, **params):
        """The result or, for a stream, the list of its events."""
        results = [result async for result in self.results(method, **params)]
        return results if method in ("SendStreamingMessage", "SubscribeToTask") else results[0]

    async def send(self, *parts, configuration=None, **fields):
        params = {"message": message(*parts, **fields), "configuration": configuration or {}}
        return (await self.call("SendMessage", **params))["task"]

    async def start(self, *parts, **fields):
        return await self.send(*parts, configuration={"returnImmediately": True}, **fields)

    async def get(self, task, **params):
        return await self.call("GetTask", id=task["id"], **params)

    async def cancel(self, task):
        return await self.call("CancelTask", id=task["id"])

    async def settled(self, task, seconds=40):
        async def look():
            now = await self.get(task)
            return state(now) not in ("submitted", "working") and now

        return await eventually(look, seconds)

    @asynccontextmanager
    async def events(self, method, **params):
        """A stream that has begun by the time the block is entered."""

        async def read(first, rest):
            yield first
            async for event in rest:
                yield event

        async with aclosing(self.results(method, **params)) as results:
            yield read(await anext(results), results)

    async def stream(self, *parts, **fields):
        return await self.call("SendStreamingMessage", message=message(*parts, **fields))


def error_in(response, error, details):
    return RpcError(
        error["message"],
        error["code"],
        status=response.status_code,
        details=error.get(details, ()),
        headers=response.headers,
    )


class Process:
    """`uvicorn module:app` in a process of its own, which a test can kill and start again."""

    def __init__(self, target, *flags, **environment):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = [sys.executable, "-m", "uvicorn", target, "--port", str(self.port), *flags]
        self._environment = os.environ | {name: str(value) for name, value in environment.items()}
        self.process = None

    def launch(self):
        command = [*self._command, "--log-level", "warning"]
        self.process = subprocess.Popen(command, cwd=ROOT, env=self._environment)

    async def start(self):
        self.launch()
        await eventually(self.listens, seconds=120)
        return self

    def listens(self):
        assert self.process.poll() is None, "the server has exited"
        return listens(self.port)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    async def __aenter__(self):
        try:
            return await self.start()
        except BaseException:
            self.kill()
            raise

    async def __aexit__(self, *exception):
        self.kill()
