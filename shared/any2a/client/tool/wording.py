"""What a model is told about remote agents and their replies."""

import json
from collections.abc import Mapping
from contextlib import suppress

from a2a.types import AgentCard

from any2a.adapter import File, Question
from any2a.adapter.files import is_text, read_text
from any2a.client.cleaning import for_terminal, one_line, shorten
from any2a.client.errors import RemoteAgentError
from any2a.client.reply import Reply, State
from any2a.wire import OUTGROWN, QUOTED_CARDS

MAX_DESCRIPTION_CHARS = 1024
"""The most that every provider takes for a tool."""
MAX_RESULT_CHARS = 200_000


def describe_agent(card: AgentCard) -> str:
    lead = f"Send a message to a remote agent and get its reply.{QUOTED_CARDS} "
    return lead + _quoted(_summary(card), MAX_DESCRIPTION_CHARS - len(lead))


def describe_delegate(card: AgentCard) -> str:
    lead = f"A remote agent.{QUOTED_CARDS} "
    return lead + _quoted(_summary(card), MAX_DESCRIPTION_CHARS - len(lead))


def describe_agents(cards: Mapping[str, AgentCard], limit: int = MAX_DESCRIPTION_CHARS) -> str:
    lead = f"Send a message to one of several remote agents.{QUOTED_CARDS}"
    # An equal share each, so that a wordy card cannot crowd out the others.
    share = (limit - len(lead)) // max(1, len(cards))
    lines = [
        f"\n{name}: {_quoted(_summary(card), room)}"
        if (room := share - len(name) - 3) > 20
        else f"\n{name}"
        for name, card in cards.items()
    ]
    return shorten(lead + "".join(lines), limit)


def _summary(card: AgentCard) -> str:
    skills = "; ".join(
        f"{one_line(skill.name, 60)} ({one_line(skill.description, 120)})"
        for skill in card.skills[:30]
        if skill.description != card.description
    )
    about = one_line(card.description or card.name, 500)
    return f"{about} Skills: {skills}" if skills else about


def _quoted(text: str, limit: int) -> str:
    """With no quotation mark left inside, the text cannot end its own quotation."""
    return '"' + one_line(text.replace('"', "'"), limit - 2) + '"'


def describe_reply(reply: Reply) -> str:
    """The tool's result."""
    kind = f"The result is of the type {one_line(reply.data_type, 100)}." if reply.data_type else ""
    sections = [kind, reply.text, _data(reply), *map(_file, reply.files)]
    sections += [
        f"The answer must be JSON that fits this schema: {json.dumps(request.schema)}"
        for request in reply.requests
        if isinstance(request, Question) and request.schema
    ]
    text = for_terminal("\n\n".join(filter(None, sections)))
    if len(text) > MAX_RESULT_CHARS:
        text = f"{text[:MAX_RESULT_CHARS]}\n[Cut: the reply has {len(text):,} characters.]"
    if reply.truncated:
        text += "\n[Cut off: the agent's model ran out of tokens, so this answer is incomplete.]"
    match reply.state:
        case State.INPUT_REQUIRED:
            return f"The agent asks: {text}\nCall this tool again with the answer."
        case State.AUTH_REQUIRED:
            return f"The agent needs the user to sign in first: {text}"
    return text or "The agent finished and said nothing."


def describe_failure(error: RemoteAgentError) -> str:
    text = f"The call to the remote agent failed. {error}"
    if error.reply and error.reply.reason == OUTGROWN:
        text += " Your next call starts a new one, so tell the agent all that it needs to know."
    return text


def _data(reply: Reply) -> str:
    if reply.data is None:
        return ""
    with suppress(ValueError, RecursionError):
        if json.loads(reply.text) == reply.data:
            return ""
    return json.dumps(reply.data, ensure_ascii=False)


def _file(file: File) -> str:
    label = f"File {one_line(file.name, 200)} ({one_line(file.media_type, 100)})"
    if file.url is not None:
        return f"{label}: {one_line(file.url, 4000)}"
    with suppress(ValueError):
        if is_text(file):
            return f"{label}:\n{read_text(file)}"
    return f"{label}, {len(file.content or b''):,} bytes, which cannot be shown here."
