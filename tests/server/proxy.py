"""A TCP proxy on loopback, in front of a test's PostgreSQL, that hangs and keeps sockets open."""

import socket
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import httpx


class Proxy:
    def __init__(self, store):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._port = httpx.URL(store).port
        self.url = str(httpx.URL(store).copy_with(port=self._listener.getsockname()[1]))
        self.links = []
        self.serves_new = True
        self.bytes_per_second = None
        self.lose_commit_of = None
        """The next transaction to send these bytes commits, but its client never hears of it."""

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception):
        for end in [self._listener, *(end for link in self.links for end in link.ends)]:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def hang(self):
        """Forward nothing more on the connections made so far."""
        for link in self.links:
            link.hung = True

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = (
                    self._listener.accept()[0],
                    socket.create_connection(("127.0.0.1", self._port)),
                )
                link = SimpleNamespace(ends=ends, hung=not self.serves_new, doomed=False)
                self.links.append(link)
                for source, sink in (ends, ends[::-1]):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(
                        target=self._pump, args=[link, source, sink], daemon=True
                    ).start()

    def _pump(self, link, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                if link.hung:
                    continue
                if self.lose_commit_of and self.lose_commit_of in data:
                    self.lose_commit_of, link.doomed = None, True
                if link.doomed and b"COMMIT" in data:
                    link.hung = True
                if self.bytes_per_second:
                    time.sleep(len(data) / self.bytes_per_second)
                sink.sendall(data)
            if not link.hung:
                sink.shutdown(socket.SHUT_WR)
