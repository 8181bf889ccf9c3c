"""A remote agent for the tests of what a caller leaves behind."""

import httpx

from any2a import Approval, Turn


class Insistent:
    """Asks for approval whatever it is told. `start` serves it and gives a `RemoteAgent`."""

    def __init__(self, start):
        self.answers = []
        self._tasks = {}
        self.remote = start(self.supplier)

    def supplier(self, turn: Turn):
        self._tasks[turn.task_id] = None
        self.answers += turn.answers.values()
        return Approval("order")

    def states(self):
        with httpx.Client(base_url=self.remote.url, headers={"A2A-Version": "1.0"}) as http:
            return [http.get(f"/tasks/{id}").json()["status"]["state"] for id in self._tasks]
