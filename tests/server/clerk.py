"""A function agent that does what its message says, and notes each effect in a file."""

import asyncio
import json
from pathlib import Path

from any2a import Approval, AuthRequired, File, Paused, Question, Rejected, Turn


class Clerk:
    def __init__(self, folder):
        self._folder = Path(folder)
        self._journal = self._folder / "journal"
        self._journal.touch()

    def notes(self):
        return self._journal.read_text().splitlines()

    def note(self, text):
        with self._journal.open("a") as journal:
            journal.write(f"{text}\n")

    def release(self):
        (self._folder / "released").touch()

    async def hold(self, text):
        self.note(f"holding {text}")
        try:
            while not (self._folder / "released").exists():
                await asyncio.sleep(0.02)
        except asyncio.CancelledError:
            self.note(f"stopped {text}")
            raise

    async def clerk(self, turn: Turn):
        """Keeps the books."""
        heard = turn.load(json.loads) or []
        if turn.resumes:
            if turn.answers.get("order"):
                self.note(f"ran {heard[-1]}")
                if "slowly" in heard[-1]:
                    await self.hold(heard[-1])
            yield json.dumps(turn.answers, sort_keys=True)
            return
        turn.save(json.dumps([*heard, turn.text]).encode())
        match turn.text.partition(" ")[0]:
            case "order":
                yield Approval("place_order", {"what": turn.text}, id="order")
            case "both":
                yield File("draft.txt", b"draft")
                yield Paused([Approval("place_order", id="order"), Question("Where?", id="where")])
            case "count":
                yield Question("How many?", schema={"type": "integer"}, id="count")
            case "hold":
                yield "Working. "
                await self.hold(turn.text)
                yield "Done."
            case "fail":
                raise RuntimeError("password hunter2")
            case "refuse":
                raise Rejected("Not today.")
            case "private":
                raise AuthRequired("Sign in at the desk.")
            case _:
                self.note(f"heard {turn.text!a}")
                yield " | ".join([*heard, turn.prompt])
