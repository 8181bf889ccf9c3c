"""Which of several remote conversations a model's message is for."""

from contextlib import suppress

from any2a.client.agent import RemoteAgent
from any2a.client.cleaning import one_line
from any2a.client.errors import RemoteAgentError, UnknownTaskError
from any2a.client.reply import approvals_of
from any2a.client.tool.links import Conversations, LinkKey, as_reply
from any2a.client.tool.targets import digest


async def route(
    agent: RemoteAgent, conversations: Conversations, message: str
) -> tuple[LinkKey, str]:
    """Choose the message's conversation. Among several open questions, never guess."""
    waiting = conversations.waiting()
    labels = {key: f"[{digest(link.task_id)}]" for key, link in waiting.items()}
    for key, label in labels.items():
        if message.startswith(label) and not conversations.is_busy(key):
            return key, message.removeprefix(label).strip() or message
    if len(waiting) > 1:
        questions = {}
        for key, link in waiting.items():
            with suppress(UnknownTaskError):
                now = await agent._call().rejoin(as_reply(link))
                if now.requests and not approvals_of(now):
                    questions[key] = f"\n{labels[key]} {one_line(now.text, 500)}"
        if len(questions) > 1:
            raise RemoteAgentError(
                "Nothing was sent, as the agent has several questions open. Call again, and begin "
                "the message with the label of the one that it answers:"
                + "".join(questions.values())
            )
        for key in questions:
            if not conversations.is_busy(key):
                return key, message
    return conversations.choose(), message
