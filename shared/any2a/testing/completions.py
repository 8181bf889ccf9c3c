"""A script's pieces in the chat-completions format, over HTTP."""

import json
import select
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event
from typing import Any
from uuid import uuid4

from any2a.testing.request import ModelRequest
from any2a.testing.script import Call, Fail, Hold, Piece, Think, offered_name

POLL_SECONDS = 0.02
_USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}


class CompletionsServer(ThreadingHTTPServer):
    """One thread per request, so a script may block. No connection outlives its response."""

    request_queue_size = 1024

    def __init__(self, port: int, respond: Callable[[ModelRequest], Sequence[Piece]]) -> None:
        super().__init__(("127.0.0.1", port), _Exchange)
        self.respond = respond
        self.stopping = Event()


class _Exchange(BaseHTTPRequestHandler):
    server: CompletionsServer
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        with suppress(ConnectionError):
            content = self.rfile.read(int(self.headers.get("content-length", 0)))
            if not self.path.partition("?")[0].endswith("/chat/completions"):
                return self._refuse(Fail(404, "Use your framework's chat-completions class."))
            try:
                self._request = ModelRequest(dict(json.loads(content)))
            except (ValueError, TypeError):
                return self._refuse(Fail(400, "The body is not a JSON object."))
            self._id = f"chatcmpl-{uuid4().hex}"
            self._calls: list[dict[str, Any]] = []
            pieces = self.server.respond(self._request)
            (self._stream if self._request.body.get("stream") else self._complete)(pieces)
        return None

    def _complete(self, pieces: Sequence[Piece]) -> None:
        message: dict[str, Any] = {"role": "assistant", "content": None}
        for piece in pieces:
            match piece:
                case Fail():
                    return self._refuse(piece)
                case Hold():
                    self._hold(piece)
                case _:
                    for key, more in self._delta(piece).items():
                        message[key] = message[key] + more if message.get(key) else more
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason()}
        return self._send(200, self._envelope("chat.completion", choices=[choice], usage=_USAGE))

    def _stream(self, pieces: Sequence[Piece]) -> None:
        if pieces and isinstance(pieces[0], Fail):
            return self._refuse(pieces[0])
        self._begin(200, "text/event-stream")
        self._chunk({"role": "assistant", "content": ""})
        for piece in pieces:
            match piece:
                case Fail():
                    return self._event(json.dumps(_error(piece)))
                case Hold():
                    self._hold(piece)
                case _:
                    self._chunk(self._delta(piece))
        self._chunk({}, self._finish_reason())
        if (self._request.body.get("stream_options") or {}).get("include_usage"):
            usage = self._envelope("chat.completion.chunk", choices=[], usage=_USAGE)
            self._event(json.dumps(usage))
        return self._event("[DONE]")

    def _delta(self, piece: str | Think | Call) -> dict[str, Any]:
        if isinstance(piece, str):
            return {"content": piece}
        if isinstance(piece, Think):
            return {"reasoning_content": piece.text}
        name = offered_name(piece.tool, self._request)
        call = {
            "index": len(self._calls),
            "id": f"call_{uuid4().hex[:24]}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(piece.arguments)},
        }
        self._calls.append(call)
        return {"tool_calls": [call]}

    def _finish_reason(self) -> str:
        return "tool_calls" if self._calls else "stop"

    def _hold(self, hold: Hold) -> None:
        hold.reached.set()
        while not hold.released.wait(POLL_SECONDS):
            if self.server.stopping.is_set():
                raise ConnectionAbortedError
            if self._client_left():
                hold.closed.set()
                raise ConnectionAbortedError

    def _client_left(self) -> bool:
        readable, _, _ = select.select([self.connection], [], [], 0)
        try:
            return bool(readable) and not self.connection.recv(1, socket.MSG_PEEK)
        except ConnectionError:
            return True

    def _envelope(self, kind: str, **fields: Any) -> dict[str, Any]:
        model = self._request.body.get("model", "scripted")
        return {
            "id": self._id,
            "object": kind,
            "created": int(time.time()),
            "model": model,
        } | fields

    def _chunk(self, delta: dict[str, Any], finish_reason: str | None = None) -> None:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        self._event(json.dumps(self._envelope("chat.completion.chunk", choices=[choice])))

    def _event(self, data: str) -> None:
        self.wfile.write(f"data: {data}\n\n".encode())

    def _refuse(self, failure: Fail) -> None:
        self._send(failure.status, _error(failure))

    def _send(self, status: int, body: dict[str, Any]) -> None:
        self._begin(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def _begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.end_headers()


def _error(failure: Fail) -> dict[str, Any]:
    kind = "server_error" if failure.status >= 500 else "invalid_request_error"
    return {"error": {"message": failure.message, "type": kind, "param": None, "code": None}}
