"""The network between the browser and a server: a TCP relay on loopback that can fail."""

import socket
import threading
from contextlib import suppress

import httpx


class Network:
    def __init__(self, url):
        self._port = httpx.URL(url).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._ends = []
        self._streams, self._hung = [], []
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.down = False
        self.loses_replies = False

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.cut()
        for end in [self._listener, *self._ends]:
            _shut(end)
            end.close()

    def cut(self):
        """Break every connection, and each new one until `mend`."""
        self.down = True
        for end in self._ends:
            _shut(end)

    def hang(self):
        """Pass nothing more on the connections that are streaming, and keep them open."""
        self._hung = list(self._streams)

    def mend(self):
        self.down = self.loses_replies = False

    def _accept(self):
        with suppress(OSError):
            while True:
                browser = self._listener.accept()[0]
                if self.down:
                    browser.close()
                    continue
                server = socket.create_connection(("127.0.0.1", self._port))
                self._ends += [browser, server]
                for way in [(browser, server, False), (server, browser, True)]:
                    threading.Thread(target=self._pump, args=way, daemon=True).start()

    def _pump(self, source, sink, replies):
        with suppress(OSError):
            while data := source.recv(65536):
                if replies and b"content-type: text/event-stream" in data:
                    self._streams.append(source)
                if not (replies and self.loses_replies) and source not in self._hung:
                    sink.sendall(data)
        if source not in self._hung:
            _shut(sink)


def _shut(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
