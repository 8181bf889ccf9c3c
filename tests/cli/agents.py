"""The agent that the commands talk to."""

import asyncio
import json
import threading
from pathlib import Path

from any2a import Answer, Approval, Delta, File, Paused, Progress, Question, Turn

ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b"
heard = []
go_on, stopped = threading.Event(), threading.Event()


def write(files):
    for name, source in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(source, encoding="utf-8")


async def clerk(turn: Turn):
    """Minds the shop."""
    heard.append(turn)
    match turn.text.split(" ", 1):
        case _ if turn.resumes:
            yield Answer(f"Got {json.dumps(turn.answers, sort_keys=True)}")
        case ["order"]:
            yield Paused([Approval("place_order", {"sku": "LAMP"}, id="order")])
        case ["draft"]:
            yield File("draft.txt", b"draft")
            yield Approval("send", id="send")
        case ["several"]:
            asked = [Approval("pay", id="pay"), Approval("ship", id="ship")]
            yield Paused([*asked, Question("Which shelf?", id="shelf")])
        case ["crash"]:
            raise RuntimeError("the password is hunter2")
        case ["look"]:
            yield Delta("Let me look.")
            yield Progress.using("check_stock")
            yield Answer("Three left.")
        case ["slow"]:
            yield Delta("Three ")
            try:
                while not go_on.is_set():
                    await asyncio.sleep(0.02)
            except asyncio.CancelledError:
                stopped.set()
                raise
            yield "left."
        case ["escape"]:
            yield Progress(f"a{ESCAPES}b")
            yield Answer(f"c{ESCAPES}d", files=[File(f"e{ESCAPES}f", url=f"http://x/{ESCAPES}")])
        case ["cut"]:
            yield Answer("Once upon", truncated=True)
        case ["nested"]:
            yield Progress("Using ledger", agents=["books"])
            yield Progress("Adding\n[up]", agents=["books", "ledger"])
            yield Answer("42")
        case ["say", *words]:
            yield Answer("".join(words))
        case ["make", name]:
            yield Answer("Here.", files=[File(name, b"made")])
        case _ if turn.data or turn.metadata:
            yield Answer(data={"data": turn.data, "metadata": turn.metadata})
        case _:
            count = (turn.load(int) or 0) + 1
            turn.save(b"%d" % count)
            yield Answer(f"Message {count} from {turn.caller}: {turn.prompt}")
