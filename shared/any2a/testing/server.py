"""Sends a script's pieces over HTTP, in the API that the request's path names."""

import json
import select
import socket
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from typing import Any

from any2a.testing.apis import APIS, openai_errors
from any2a.testing.apis.base import Account, Api, HttpError, Json
from any2a.testing.apis.uploads import upload
from any2a.testing.script import Fail, Hold, Piece, Stop

_POLL_SECONDS = 0.02


class ModelServer(ThreadingHTTPServer):
    """One thread per request, so a script may block. No connection outlives its response."""

    request_queue_size = 1024

    def __init__(self, port: int, respond: Callable[[Api], Sequence[Piece]]) -> None:
        super().__init__(("127.0.0.1", port), _Exchange)
        self.respond = respond
        self.account = Account()
        self.stopping = Event()
        self._thread = Thread(target=self._accept, daemon=True)
        self._thread.start()

    def _accept(self) -> None:
        while not self.stopping.is_set():
            self.handle_request()

    def stop(self) -> None:
        self.stopping.set()
        # A connection wakes the thread at once, where `shutdown` would wait for its next poll.
        with suppress(OSError):
            socket.create_connection(("127.0.0.1", self.server_port)).close()
        self._thread.join()
        self.server_close()


class _Exchange(BaseHTTPRequestHandler):
    server: ModelServer
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        with suppress(ConnectionError):
            content = self.rfile.read(int(self.headers.get("content-length", 0)))
            path = self.path.partition("?")[0]
            if path.endswith("/files"):
                content_type = self.headers.get("content-type", "")
                return self._send(200, upload(content_type, content, self.server.account))
            kind = next((api for api in APIS if path.endswith(api.paths)), None)
            if kind is None:
                served = ", ".join(path for api in APIS for path in api.paths)
                problem = f"The scripted model serves only paths that end in {served}."
                return self._refuse(openai_errors.error(Fail(404, problem)))
            try:
                api = kind(self.path, dict(json.loads(content)), self.server.account)
            except (ValueError, TypeError):
                return self._refuse(
                    openai_errors.error(Fail(400, "The body is not a JSON object."))
                )
            self._answer(api, self.server.respond(api))
        return None

    def _answer(self, api: Api, pieces: Sequence[Piece]) -> None:
        reason = pieces[-1].reason if pieces and isinstance(pieces[-1], Stop) else None
        if reason and (error := api.error_for(reason)):
            for hold in pieces:
                if isinstance(hold, Hold):
                    self._hold(hold)
            return self._refuse(error)
        if pieces and isinstance(pieces[0], Fail):
            return self._refuse(api.error(pieces[0]))
        if api.streams:
            self._begin(200, "text/event-stream")
        self._emit(api, api.begin())
        for piece in pieces:
            if isinstance(piece, Fail):
                if api.streams:
                    return self._emit(api, [api.break_off(piece)])
                return self._refuse(api.error(piece))
            if isinstance(piece, Hold):
                self._hold(piece)
            elif not isinstance(piece, Stop):
                self._emit(api, api.add(piece))
        self._emit(api, api.end(reason))
        if not api.streams:
            return self._send(200, api.whole())
        self.wfile.write(api.last_event.encode())
        return None

    def _emit(self, api: Api, events: Iterable[Json]) -> None:
        # Making the events is what builds the whole response, so they are made in any case.
        for event in events:
            if api.streams:
                self.wfile.write(api.frame(event).encode())

    def _hold(self, hold: Hold) -> None:
        hold.reached.set()
        while not hold.released.wait(_POLL_SECONDS):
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

    def _refuse(self, error: HttpError) -> None:
        self._send(error.status, error.body)

    def _send(self, status: int, body: Json) -> None:
        self._begin(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def _begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.end_headers()
