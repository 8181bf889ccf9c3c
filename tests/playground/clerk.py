"""The agent that the page talks to."""

import asyncio
import base64
import json
import threading

from a2a.types import AgentSkill

from any2a import (
    Answer,
    Approval,
    AuthRequired,
    Delta,
    File,
    Paused,
    Progress,
    Question,
    Rejected,
    Turn,
)
from any2a.adapter import Refused

HTML = '<img src=x onerror="window.ran=1"><b>bold</b>'
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
PAUSES = {
    "order": [Approval("place_order", {"sku": "LAMP", "quantity": 2}, id="order")],
    "several": [
        Approval("pay", id="pay"),
        Approval("ship", id="ship"),
        Question("How many?", schema={"type": "integer"}, id="count"),
    ],
    "two approvals": [Approval("pay", id="pay"), Approval("ship", id="ship")],
    "two questions": [
        Question("How many?", schema={"type": "integer", "multipleOf": 7}, id="count"),
        Question("Which shelf?", id="shelf"),
    ],
    "one after another": [Approval("reserve", id="first")],
    "refund": [Approval("refund", reason=f"Over the limit. {HTML}")],
    "ask": [Question("Which shelf?", id="shelf")],
    "pause in html": [Approval(HTML, {HTML: "a\u202eb"}), Question(HTML)],
}
FAILURES = {
    "crash": RuntimeError("the password is hunter2"),
    "reject": Rejected("Not on Sundays."),
    "unsafe": Refused("safety"),
    "sign in": AuthRequired("Sign in at the desk."),
}
go_on, stopped = threading.Event(), threading.Event()
heard = []
"""The text, or the answers, of every turn that has run."""


async def clerk(turn: Turn):
    """Minds the shop."""
    heard.append(dict(turn.answers) if turn.resumes else turn.text)
    if "first" in turn.answers:
        yield Paused([Approval("pay", id="second")])
    elif turn.resumes:
        yield Answer(f"Got {json.dumps(turn.answers, sort_keys=True)}")
    elif turn.text in PAUSES:
        yield Paused(PAUSES[turn.text])
    elif turn.text == "quote":
        turn.attach(File("quote.csv", b"lamp,12"))
        yield Paused(PAUSES["order"])
    elif turn.text == "ask by schema":
        yield Paused([Question("What exactly?", schema=turn.data[0], id="it")])
    elif turn.text.startswith("repeat "):
        yield Answer(turn.text.removeprefix("repeat "))
    elif turn.text in FAILURES:
        raise FAILURES[turn.text]
    elif turn.text == "slow":
        yield Progress.using("check_stock")
        yield Delta("Let me look.")
        try:
            while not go_on.is_set():
                await asyncio.sleep(0.02)
        except asyncio.CancelledError:
            stopped.set()
            raise
        yield Answer("Three left.")
    elif turn.text == "make files":
        link = File("script", url="javascript:window.ran=1")
        yield Answer("Here.", files=[File("dot.png", PIXEL), File(HTML, HTML.encode()), link])
    elif turn.files or turn.data:
        yield Answer(data=turn.data[0] if turn.data else None, files=turn.files)
    else:
        count = (turn.load(int) or 0) + 1
        turn.save(b"%d" % count)
        yield Progress(turn.text)
        yield Answer(f"Message {count} from {turn.caller}: {turn.text}")


def add_skill(card):
    skill = AgentSkill(id="find", name="find", description=HTML, tags=["shop"], examples=["Lamps?"])
    card.skills.append(skill)
    return card
