"""A remote agent as a model's tool, in no framework's form."""

import hashlib
import json
import logging
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from a2a.types import AgentCard

from any2a.adapter import AuthRequired, Question, RemoteStep
from any2a.adapter.relay import Link
from any2a.adapter.turn import running_workspace
from any2a.client.agent import RemoteAgent
from any2a.client.cleaning import for_terminal, one_line, tool_name
from any2a.client.directory import Directory
from any2a.client.errors import MAX_REASON_CHARS, RemoteAgentError, UnknownTaskError
from any2a.client.messages.compose import compose
from any2a.client.ranking import rank
from any2a.client.reply import WAITING, Reply, State
from any2a.client.tool import wording
from any2a.client.tool.links import (
    Conversations,
    approvals_of,
    as_reply,
    live_tools,
    send_decisions,
    withdraw,
)
from any2a.client.transport import background
from any2a.client.transport.calls import Call, checked
from any2a.wire import UNNAMED
from any2a.wire.pauses import describe

log = logging.getLogger("any2a")

_VALID_NAME = re.compile("[A-Za-z_][A-Za-z0-9_-]{0,63}")
_MAX_LISTING_CHARS = 8000


class RemoteTool:
    """The half of `remote_tool` that every framework shares. Wrap it to support another one.

    The name and description come from the card, which is fetched now unless both are given.
    """

    def __init__(
        self,
        agent: str | RemoteAgent | Directory,
        *,
        name: str | None = None,
        description: str | None = None,
    ) -> None:
        if not isinstance(agent, str | RemoteAgent | Directory):
            raise TypeError(
                f"A remote tool needs a URL, a RemoteAgent or a Directory, not "
                f"{type(agent).__name__}. To call a local agent, serve it and pass its URL."
            )
        if name is not None and not _VALID_NAME.fullmatch(name):
            raise ValueError(
                f"Models refuse the tool name {name!r}. Use up to 64 letters, digits and "
                "underscores, starting with a letter."
            )
        self._target = RemoteAgent(agent) if isinstance(agent, str) else agent
        self._names: dict[RemoteAgent, str] = {}
        named = name is not None
        if name is None or description is None:
            found_name, found_description = background.run_sync(self._introduce())
            name, description = name or found_name, description or found_description
        self.name: str = name
        self.description: str = description
        background.loop().call_soon_threadsafe(self._register, named)

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON schema of the arguments: `message`, and for a directory `agent`."""
        about = {"message": "What to ask or tell the agent. It sees nothing else of this chat."}
        if isinstance(self._target, Directory):
            about = {"agent": "The agent's name, or a few words for the skill needed.", **about}
        properties = {key: {"type": "string", "description": text} for key, text in about.items()}
        return {"type": "object", "properties": properties, "required": list(properties)}

    async def call(
        self, message: str, *, agent: str | None = None, links: Sequence[str] = ()
    ) -> RemoteStep:
        """Send the model's message. A failure or a question comes back as the step's text.

        `links` are this tool's earlier steps' links in this conversation, oldest first. Inside an
        any2a server they are not needed, and a remote sign-in raises `AuthRequired`.
        """
        return await background.run(self._call(message, agent, links))

    def call_sync(
        self, message: str, *, agent: str | None = None, links: Sequence[str] = ()
    ) -> RemoteStep:
        return background.run_sync(self._call(message, agent, links))

    async def decide(self, link: str, decision: bool | Mapping[str, bool]) -> RemoteStep:
        """Pass down a person's decision on a step's approvals: on all, or on each by its id.

        An approval that is left out is denied. Deciding twice runs nothing twice.
        """
        return await background.run(self._decide(link, decision))

    def decide_sync(self, link: str, decision: bool | Mapping[str, bool]) -> RemoteStep:
        return background.run_sync(self._decide(link, decision))

    async def cancel(self, link: str) -> RemoteStep:
        """Cancel the remote task that a step left waiting, when nobody is there to decide.

        The conversation goes on from the new step's link. A failure comes back as its text.
        """
        return await background.run(self._cancel(link))

    def cancel_sync(self, link: str) -> RemoteStep:
        return background.run_sync(self._cancel(link))

    def __repr__(self) -> str:
        return f"RemoteTool({self._target!r}, name={self.name!r})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def _register(self, named: bool) -> None:
        # Only a warning: the other tool may be another agent's.
        if not named and any(
            other.name == self.name and other.description != self.description
            for other in live_tools
        ):
            log.warning(
                "Two different remote tools are named %r. An agent that has both can call only "
                "one: pass name= to remote_tool.",
                self.name,
            )
        live_tools.add(self)

    async def _introduce(self) -> tuple[str, str]:
        if isinstance(self._target, Directory):
            return "ask_agent", wording.describe_agents(await self._listing(self._target))
        try:
            card = (await self._target._call().card()).card
        except RemoteAgentError as error:
            raise RemoteAgentError(
                f"{error} To make the tool without its card, give both name= and description=."
            ) from error
        name = f"agent_{_digest(self._target.url)}" if card.name == UNNAMED else _name_for(card)
        return name, wording.describe_agent(card)

    async def _listing(self, directory: Directory) -> dict[str, AgentCard]:
        """The reachable agents by name. A name is given once, so no card can take another's."""
        cards = await directory._cards()
        for agent, card in cards.items():
            if agent not in self._names:
                name = _name_for(card)
                while name in self._names.values():
                    name = f"{name}_{len(self._names) + 1}"
                self._names[agent] = name
        return {self._names[agent]: card for agent, card in cards.items()}

    async def _pick(self, wanted: str) -> RemoteAgent:
        if isinstance(self._target, RemoteAgent):
            return self._target
        if wanted not in self._names.values():
            cards = await self._listing(self._target)
            names = list(cards)
            fitting = [names[place] for place in rank(wanted, list(cards.values()))]
            if tool_name(wanted) in self._names.values():
                wanted = tool_name(wanted)
            elif wanted not in names and not fitting:
                listing = wording.describe_agents(cards, _MAX_LISTING_CHARS)
                raise RemoteAgentError(
                    f"No agent fits {one_line(wanted, 100)!r}. {listing}"
                    if cards
                    else "None of the agents can be reached."
                )
            elif wanted not in names:
                wanted = fitting[0]
        return next(agent for agent, name in self._names.items() if name == wanted)

    def _agent_at(self, url: str) -> RemoteAgent | None:
        agents = self._target._agents if isinstance(self._target, Directory) else [self._target]
        nearest_first = sorted(agents, key=lambda agent: agent.url != url)
        return next((agent for agent in nearest_first if agent._is_at(url)), None)

    async def _call(self, message: str, wanted: str | None, history: Sequence[str]) -> RemoteStep:
        try:
            if not isinstance(message, str) or not message.strip():
                raise RemoteAgentError("The message must be text, and not empty.")
            agent = await self._pick(str(wanted or ""))
            conversations = Conversations(self.name, agent, history)
            key, message = await _route(agent, conversations, message)
        except RemoteAgentError as error:
            return RemoteStep(wording.describe_failure(error), Link(url="").encode())
        link = conversations[key]
        return await _step(agent, conversations, key, link, lambda call: _say(call, link, message))

    async def _decide(self, encoded: str, decision: bool | Mapping[str, bool]) -> RemoteStep:
        link = Link.decode(encoded)
        if not link.approvals:
            raise ValueError("decide() needs the link of a step that has approvals.")
        if isinstance(decision, bool):
            decision = dict.fromkeys((approval.id for approval in link.approvals), decision)
        if not isinstance(decision, Mapping):
            raise TypeError("A decision is True, False, or a mapping of approval ids to those.")
        approved = {id for id, answer in decision.items() if answer is True}

        async def decide(call: Call) -> Reply:
            now = checked(await call.rejoin(as_reply(link)))
            # A decision holds only for the very calls that the person saw.
            if approvals_of(now) != tuple(link.approvals):
                return now
            return await send_decisions(call, now, approved)

        return await self._follow_up(link, decide)

    async def _cancel(self, encoded: str) -> RemoteStep:
        link = Link.decode(encoded)
        if not link.task_id:
            return RemoteStep("No task was waiting.", encoded)

        async def cancel(call: Call) -> Reply:
            with suppress(UnknownTaskError):
                await withdraw(call, as_reply(link))
            return replace(as_reply(link), text="The task was canceled.")

        return await self._follow_up(link, cancel)

    async def _follow_up(
        self, link: Link, exchange: Callable[[Call], Awaitable[Reply]]
    ) -> RemoteStep:
        agent = self._agent_at(link.url)
        if agent is None:
            error = RemoteAgentError("The agent that holds the task is not this tool's.")
            return RemoteStep(wording.describe_failure(error), Link(url="").encode())
        conversations = Conversations(self.name, agent, [link.encode()])
        return await _step(agent, conversations, conversations.key_of(link), link, exchange)


def _name_for(card: AgentCard) -> str:
    """A name in another script leaves no letters, and two such agents must not share a name."""
    return tool_name(card.name) or f"agent_{_digest(card.name)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]


async def _route(agent: RemoteAgent, conversations: Conversations, message: str) -> tuple[str, str]:
    """Choose the message's conversation. Among several open questions, never guess."""
    waiting = conversations.waiting()
    labels = {key: f"[{_digest(link.task_id)}]" for key, link in waiting.items()}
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


async def _say(call: Call, link: Link, message: str) -> Reply:
    after = as_reply(link)
    if link.task_id:
        # The link may be out of date, and a model's "yes" must never reach an approval.
        with suppress(UnknownTaskError):
            now = await call.rejoin(after)
            if approvals_of(now):
                await withdraw(call, now)
            else:
                after = now
    match after.requests:
        case [Question(schema=dict(schema), id=id)] if schema.get("type") != "string":
            with suppress(json.JSONDecodeError):
                answers = {id: json.loads(message)}
                return await call.send(compose(after=after, answers=answers), after)
    return await call.send(compose(message, after=after), after)


async def _step(
    agent: RemoteAgent,
    conversations: Conversations,
    key: str,
    link: Link,
    exchange: Callable[[Call], Awaitable[Reply]],
) -> RemoteStep:
    """Run an exchange, and record where the conversation stands however it ends."""
    call = agent._call()
    link = replace(link, approvals=())
    with conversations.using(key):
        try:
            reply = await exchange(call)
        except BaseException as error:
            heard = call.transcript
            if heard and heard.context_id:
                link = Link(url=heard.url, context_id=heard.context_id)
            elif isinstance(error, RemoteAgentError) and (
                error.state or isinstance(error, UnknownTaskError)
            ):
                link = replace(link, task_id="")
            conversations[key] = link
            if not isinstance(error, RemoteAgentError):
                raise
            return RemoteStep(wording.describe_failure(error), link.encode())
    link = Link(
        url=reply._url,
        context_id=reply.context_id or link.context_id,
        task_id=reply.task_id if reply.state in WAITING else "",
        approvals=approvals_of(reply),
    )
    conversations[key] = link
    if workspace := running_workspace():
        # A task's files add up, and those from before its pause have been passed on already.
        earlier = call.resumed.files if call.resumed else ()
        workspace.files.extend(file for file in reply.files if file not in earlier)
        if reply.state is State.AUTH_REQUIRED:
            raise AuthRequired(one_line(reply.text, MAX_REASON_CHARS) or "Sign-in is needed.")
    if link.approvals:
        return RemoteStep(for_terminal(describe(link.approvals)), link.encode(), link.approvals)
    return RemoteStep(wording.describe_reply(reply), link.encode())
