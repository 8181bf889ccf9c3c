import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.server.clerk import Clerk
from tests.support import Process, Wire


@pytest.fixture
def clerk(tmp_path):
    return Clerk(tmp_path)


@pytest.fixture
def wire(served, clerk, store):
    """The clerk, served on each kind of store."""
    return Wire(served(clerk.clerk, store=store))


@pytest.fixture
def replica(tmp_path):
    """Start the clerk in a process of its own."""
    started = []

    def start(store, *flags, **environment):
        target = "tests.server.replica:app"
        started.append(Process(target, *flags, STORE=store, FOLDER=tmp_path, **environment))
        return started[-1].start()

    yield start
    for process in started:
        process.kill()


@pytest.fixture
def hook():
    """A webhook on loopback that notes the states it is told, while it is `up`."""
    seen = SimpleNamespace(states=[], tokens=set(), up=True, refused=0)

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not seen.up:
                seen.refused += 1
            elif "statusUpdate" in event:
                seen.states.append(event["statusUpdate"]["status"]["state"].lower()[11:])
                seen.tokens.add(self.headers["X-A2A-Notification-Token"])
            self.send_response(200 if seen.up else 503)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        config = {"url": f"http://127.0.0.1:{server.server_port}/", "token": "t0ken"}
        seen.configuration = {"taskPushNotificationConfig": config}
        yield seen
        server.shutdown()
