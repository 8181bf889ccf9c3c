"""`any2a check --send`: whether what comes back is the agent's answer."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from any2a.cli.arguments import Connection
from any2a.cli.findings import Finding, error, ok, warning
from any2a.client import RemoteAgent, RemoteAgentError, Reply, State, dialect_of

_STATUS_NOTE = re.compile(r"(the )?task (is |was |has )?completed?( successfully)?\W*", re.I)
_SEE_LOG = "See the agent's log, and send its answer as an artifact or a message."


@dataclass(frozen=True)
class Trial:
    text: str
    expected: str | None = None


async def run_trial(url: str, connection: Connection, trial: Trial) -> list[Finding]:
    async with RemoteAgent(url, headers=connection.headers, timeout=connection.timeout) as agent:
        try:
            reply = await agent.ask(trial.text)
        except RemoteAgentError as cause:
            cure = "Mend any error above, then see the agent's log. If it is slow, raise --timeout."
            return [error(f"The message got no answer. {cause}", cure)]
        findings = [ok(f"The agent's dialect is {dialect_of(reply)}."), *_judge(reply, trial)]
        # Some servers keep no task, which fails no call that waits for its answer.
        with suppress(RemoteAgentError):
            if reply.state is State.COMPLETED:
                findings += _compare(reply, await agent.get(reply))
    return findings


def _judge(reply: Reply, trial: Trial) -> Iterator[Finding]:
    text = reply.text.strip()
    outcome = f"The task is {reply.state}: {text[:200]!r}"
    has_more = reply.data is not None or reply.files
    if not (text or has_more):
        level = error if reply.state is State.COMPLETED else warning
        yield level(f"The task is {reply.state}, with an empty answer.", _SEE_LOG)
    elif _STATUS_NOTE.fullmatch(text) and not has_more and trial.expected is None:
        yield error(f"{outcome} is a status note, not an answer.", _SEE_LOG)
    elif text == trial.text.strip() and trial.expected is None:
        yield warning(f"{outcome} only repeats the message.", "If it should, pass --expect.")
    elif (trial.expected or "").casefold() in text.casefold():
        yield ok(outcome)
    if (trial.expected or "").casefold() not in text.casefold():
        yield error(f"{outcome} lacks {trial.expected!r}.", "See the agent's log.")
    if reply.truncated:
        yield warning("The answer was cut off.", "Raise the model's limit on output tokens.")


def _compare(reply: Reply, stored: Reply) -> Iterator[Finding]:
    if stored.text.strip() != reply.text.strip():
        yield warning(
            f"A caller that asks for the task later gets another answer: {stored.text[:200]!r}",
            "Keep the answer in the task's artifacts.",
        )
