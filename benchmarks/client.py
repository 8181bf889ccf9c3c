"""One raw JSON-RPC client for every server. It checks each reply, and gives times in ms."""

import asyncio
import io
import json
import time
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import aiohttp

from benchmarks.agents import reply_to

Json = dict[str, Any]

_COMPLETED = "TASK_STATE_COMPLETED"


class WrongReply(Exception):
    pass


@dataclass(frozen=True)
class Timing:
    first_token: float
    whole: float


class Client:
    def __init__(self, url: str) -> None:
        # aiohttp takes less CPU from the servers than httpx, above all with many connections.
        self._session = aiohttp.ClientSession(
            url,
            headers={"A2A-Version": "1.0", "Content-Type": "application/json"},
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=240),
            read_bufsize=2**20,
        )

    async def close(self) -> None:
        await self._session.close()

    async def call(self, method: str, params: Json) -> Json:
        body = _request(method, params)
        data = io.BytesIO(body) if len(body) > 2**16 else body
        async with self._session.post("/", data=data) as response:
            return _result(await response.read())

    async def send(self, part: Json, expected: str) -> float:
        began = time.perf_counter()
        result = await self.call("SendMessage", _message(part))
        took = _since(began)
        check_task(result["task"], expected)
        return took

    async def ask(self) -> float:
        """A blocking call, in a new conversation."""
        text = new_question()
        return await self.send({"text": text}, reply_to(text))

    async def ask_streaming(self) -> float:
        text = new_question()
        return (await self.stream(text, reply_to(text))).whole

    async def ask_then_fetch(self, calls: int) -> None:
        """For a server that never blocks. Fetching last spares it polls that come too early."""
        asked = {}
        for _ in range(calls):
            text = new_question()
            result = await self.call("SendMessage", _message({"text": text}))
            asked[result["task"]["id"]] = text
        for task_id, text in asked.items():
            task = await self.call("GetTask", {"id": task_id})
            while task["status"]["state"] in ("TASK_STATE_SUBMITTED", "TASK_STATE_WORKING"):
                await asyncio.sleep(0.02)
                task = await self.call("GetTask", {"id": task_id})
            check_task(task, reply_to(text))

    async def stream(self, text: str, expected: str) -> Timing:
        events, first_token = [], None
        body = _request("SendStreamingMessage", _message({"text": text}))
        began = time.perf_counter()
        async with self._session.post("/", data=body) as response:
            if response.content_type != "text/event-stream":
                raise WrongReply(f"Expected a stream, but got {(await response.text())[:300]!r}.")
            async for line in response.content:
                if line.startswith(b"data:"):
                    events.append(_result(line.removeprefix(b"data:")))
                    if first_token is None and _text(_artifact(events[-1])):
                        first_token = _since(began)
        whole = _since(began)
        check_stream(events, expected)
        return Timing(first_token or whole, whole)


def new_question() -> str:
    return f"How many of item {uuid4().hex[:8]} are left?"


def check_task(task: Json, expected: str) -> None:
    _check(task["status"]["state"], _COMPLETED)
    _check("".join(map(_text, task.get("artifacts", []))), expected)


def check_stream(events: list[Json], expected: str) -> None:
    """The text must be right at every moment: a last chunk that replaces it excuses nothing."""
    shown, state = "", None
    for event in events:
        if update := event.get("artifactUpdate"):
            if not update.get("append"):
                _check(shown, expected[: len(shown)])
                shown = ""
            shown += _text(update["artifact"])
        else:
            state = (event.get("statusUpdate") or event["task"])["status"]["state"]
    _check(state, _COMPLETED)
    _check(shown, expected)


def _check(got: str | None, expected: str) -> None:
    if got != expected:
        raise WrongReply(f"Expected {expected!r:.200}, but got {got!r:.200}.")


def _artifact(event: Json) -> Json:
    artifact: Json = event.get("artifactUpdate", {}).get("artifact", {})
    return artifact


def _text(artifact: Json) -> str:
    return "".join(part.get("text", "") for part in artifact.get("parts", []))


def _message(part: Json) -> Json:
    return {"message": {"messageId": str(uuid4()), "role": "ROLE_USER", "parts": [part]}}


def _request(method: str, params: Json) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()


def _result(body: bytes) -> Json:
    try:
        result: Json = json.loads(body)["result"]
    except (ValueError, KeyError):
        raise WrongReply(f"Expected a result, but got {body[:300]!r}.") from None
    return result


def _since(began: float) -> float:
    return (time.perf_counter() - began) * 1000
