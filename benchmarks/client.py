"""One raw JSON-RPC client for every server. It checks each reply, and gives times in ms."""

import asyncio
import io
import json
import re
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
            read_bufsize=2**23,
        )

    async def close(self) -> None:
        await self._session.close()

    async def call(self, method: str, params: Json) -> Json:
        async with self._session.post("/", data=_request(method, params)) as response:
            return _result(await response.read())

    async def send(self, part: Json, expected: str, *more: Json, context_id: str = "") -> float:
        began = time.perf_counter()
        result = await self.call("SendMessage", _message(part, *more, context_id=context_id))
        took = _since(began)
        check_task(result["task"], expected)
        return took

    async def ask(self, context_id: str = "") -> float:
        """A blocking call, by default in a new conversation."""
        text = new_question()
        return await self.send({"text": text}, reply_to(text), context_id=context_id)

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


def last_question(prompt: str) -> str:
    """Some frameworks wrap the user's text in words of their own."""
    return str(re.findall(r"How many of item \w+ are left\?", prompt)[-1])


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


def _message(*parts: Json, context_id: str = "") -> Json:
    message = {"messageId": str(uuid4()), "role": "ROLE_USER", "parts": parts}
    return {"message": message | ({"contextId": context_id} if context_id else {})}


def _request(method: str, params: Json) -> bytes | io.BytesIO:
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    return io.BytesIO(body) if len(body) > 2**16 else body


def _result(body: bytes) -> Json:
    try:
        result: Json = json.loads(body)["result"]
    except (ValueError, KeyError):
        raise WrongReply(f"Expected a result, but got {body[:300]!r}.") from None
    return result


def _since(began: float) -> float:
    return (time.perf_counter() - began) * 1000
