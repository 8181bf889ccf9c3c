"""A2A's JSON-RPC with no client in between, to see just what a caller is sent."""

import json
import time
from collections.abc import Generator, Iterable, Mapping
from typing import Any, TypeAlias
from uuid import uuid4

import httpx

from any2a.wire import AGENTS_KEY

PATIENCE = 30.0
"""Seconds to wait for what must happen. Only a failing test waits that long."""

_FINAL = ("completed", "failed", "rejected", "canceled")

Json: TypeAlias = dict[str, Any]


class Wire:
    def __init__(self, http: httpx.Client, url: str, token: str | None = None) -> None:
        self._http = http
        self._url = f"{url}/"
        self._headers = {"A2A-Version": "1.0"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"

    def card(self) -> Json:
        response = self._http.get(f"{self._url}.well-known/agent-card.json")
        return dict(response.raise_for_status().json())

    def call(self, method: str, **params: Any) -> Json:
        """The whole response, which may hold an error."""
        response = self._http.post(self._url, json=_envelope(method, params), headers=self._headers)
        return dict(response.json())

    def send(self, content: str | Json, **ids: str) -> Json:
        """Send text or one part, and give the task once it ends or waits."""
        return dict(_result(self.call("SendMessage", message=message(content, **ids)))["task"])

    def begin(self, content: str | Json, **ids: str) -> Json:
        """Like `send`, but give the task at once."""
        at_once = {"returnImmediately": True}
        response = self.call("SendMessage", message=message(content, **ids), configuration=at_once)
        return dict(_result(response)["task"])

    def stream(self, content: str | Json, **ids: str) -> Generator[Json, None, None]:
        return self._events("SendStreamingMessage", message=message(content, **ids))

    def subscribe(self, task_id: str) -> Generator[Json, None, None]:
        return self._events("SubscribeToTask", id=task_id)

    def get(self, task_id: str) -> Json:
        return _result(self.call("GetTask", id=task_id))

    def cancel(self, task_id: str) -> Json:
        return _result(self.call("CancelTask", id=task_id))

    def wait_for(self, task_id: str, state: str) -> Json:
        deadline = time.monotonic() + PATIENCE
        while state_of(task := self.get(task_id)) != state:
            waits = time.monotonic() < deadline and state_of(task) not in _FINAL
            assert waits, f"The task never became {state}: {task}"
            time.sleep(0.01)
        return task

    def _events(self, method: str, **params: Any) -> Generator[Json, None, None]:
        body = _envelope(method, params)
        with self._http.stream("POST", self._url, json=body, headers=self._headers) as response:
            assert "text/event-stream" in response.headers["content-type"], response.read()
            for line in response.iter_lines():
                if line.startswith("data:"):
                    yield _result(json.loads(line.removeprefix("data:")))


def _envelope(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def _result(response: Json) -> Json:
    assert "error" not in response, response["error"]
    return dict(response["result"])


def message(content: str | Json, **ids: str) -> Json:
    part = {"text": content} if isinstance(content, str) else content
    return {"messageId": uuid4().hex, "role": "ROLE_USER", "parts": [part], **ids}


def state_of(task: Mapping[str, Any]) -> str:
    """The state as the specification's prose spells it: `input-required`."""
    return str(task["status"]["state"]).removeprefix("TASK_STATE_").lower().replace("_", "-")


def text_of(holder: Mapping[str, Any]) -> str:
    return "".join(part.get("text", "") for part in holder.get("parts", ()))


def answer_of(task: Json) -> str:
    return "".join(text_of(artifact) for artifact in task.get("artifacts", ()))


def status_text(task: Json) -> str:
    return text_of(task["status"].get("message", {}))


def requests_of(task: Json) -> list[Json]:
    """The approvals and questions that a task waits on."""
    parts = task["status"].get("message", {}).get("parts", ())
    return [each for part in parts for each in part.get("data", {}).get("requests", ())]


def updates(events: Iterable[Json], kind: str) -> list[Json]:
    return [event[kind] for event in events if kind in event]


def authors_of_progress(events: Iterable[Json]) -> dict[str, list[str]]:
    """Each note, with the remote agents that it came through."""
    statuses = [update for update in updates(events, "statusUpdate") if status_text(update)]
    return {
        status_text(update): update["status"]["message"].get("metadata", {}).get(AGENTS_KEY, [])
        for update in statuses
        if state_of(update) == "working"
    }


def progress_of(events: Iterable[Json]) -> list[str]:
    working = (
        update for update in updates(events, "statusUpdate") if state_of(update) == "working"
    )
    return [text for update in working if (text := status_text(update))]
