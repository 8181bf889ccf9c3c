"""One step of a remote conversation, with all that goes up from it to the running turn."""

import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from a2a.types import AgentCard, SendMessageRequest

from any2a.adapter import AuthRequired, Delta, Progress, Question
from any2a.adapter.relay import Link
from any2a.adapter.turn import running_workspace
from any2a.client.agent import RemoteAgent
from any2a.client.cleaning import one_line
from any2a.client.errors import MAX_REASON_CHARS, RemoteAgentError, UnknownTaskError
from any2a.client.messages import dialects
from any2a.client.messages.compose import answering, compose
from any2a.client.reply import WAITING, Reply, State, approvals_of
from any2a.client.tool.arguments import Outgoing, check_types
from any2a.client.tool.links import Conversations, LinkKey, as_reply, unattended
from any2a.client.tool.progress import ProgressRelay
from any2a.client.tool.recovery import Recovery
from any2a.client.tool.release import withdraw
from any2a.client.tool.targets import Target
from any2a.client.transport.calls import RemoteCall, checked
from any2a.client.transport.exchange import Observer
from any2a.wire import OUTGROWN, UNNAMED


class Hop(Observer):
    """Runs on the background loop. However it ends, `link` says where the conversation stands.

    Progress, files and usage go to the running turn, and the answer's pieces to `on_text`.
    `relays_questions` sends the agent's questions to a person, as its approvals always go.
    """

    def __init__(
        self,
        target: Target,
        agent: RemoteAgent,
        conversations: Conversations,
        key: LinkKey,
        recovery: Recovery,
        *,
        relays_questions: bool = False,
        on_text: Callable[[Delta], None] = lambda delta: None,
    ) -> None:
        self.link = conversations[key]
        self._call = RemoteCall(agent._endpoints, target.timeout_for(agent), self)
        self._conversations = conversations
        self._key = key
        self._recovery = recovery
        self._relays_questions = relays_questions
        self._on_text = on_text
        self._progress = ProgressRelay(target.name)
        self._outgoing: Outgoing | None = None
        self._card = AgentCard()

    @classmethod
    def following(cls, link: Link, target: Target, recovery: Recovery, **options: Any) -> Self:
        """The step after the one that gave `link`."""
        agent = target.agent_at(link.url)
        if agent is None:
            raise RemoteAgentError("The agent that holds the task is not this tool's.")
        conversations = target.conversations(agent, [link])
        key = recovery.key or conversations.key_of(link)
        hop = cls(target, agent, conversations, key, recovery, **options)
        hop.link = link
        return hop

    async def say(self, outgoing: Outgoing) -> Reply:
        after = as_reply(self.link)

        async def say() -> Reply:
            nonlocal after
            if after.task_id:
                # The link may be out of date, and a model's "yes" must never reach an approval.
                with suppress(UnknownTaskError):
                    now = await self._call.rejoin(after)
                    if approvals_of(now):
                        await withdraw(self._call, now)
                    else:
                        after = now
            self._outgoing = outgoing
            return await self._call.send(_request(outgoing, after), after)

        return await self._run(say)

    async def answer(self, answers: Mapping[str, Any]) -> Reply:
        """Answering twice runs nothing twice."""
        seen = self.link

        async def answer() -> Reply:
            now = checked(await self._call.rejoin(as_reply(seen)))
            # An answer holds only for the very requests that the person saw.
            if self._link_after(now).requests != seen.requests:
                return now
            return await self._call.send(answering(now, answers), now)

        return await self._run(answer)

    async def cancel(self) -> Reply:
        known = as_reply(self.link)

        async def cancel() -> Reply:
            with suppress(UnknownTaskError):
                await withdraw(self._call, known)
            return replace(known, text="The task was canceled.")

        return await self._run(cancel)

    def connected(self, card: AgentCard) -> None:
        self._card = card
        if card.name and card.name != UNNAMED:
            self._progress.author = card.name

    async def sending(self, request: SendMessageRequest, *, repeatable: bool) -> None:
        if self._outgoing:
            check_types(self._outgoing.files, self._card)
        if self._call.resumed:
            self._recovery.resuming(self._call.resumed)
        await self._recovery.sending(self._key, request, repeatable=repeatable)

    async def started(self, job: Reply) -> None:
        resumed = self._call.resumed
        await self._recovery.started(self._key, job, resumed.usage if resumed else None)

    def show(self, event: Delta | Progress) -> None:
        if isinstance(event, Delta):
            self._on_text(event)
        else:
            self._progress.pass_up(event)

    async def _run(self, exchange: Callable[[], Awaitable[Reply]]) -> Reply:
        with self._conversations.using(self._key):
            try:
                job = self._recovery.job
                reply = await (self._call.wait(job, owns=True) if job else exchange())
            except BaseException as error:
                self.link = self._conversations[self._key] = self._link_after_error(error)
                raise
        self.link = self._conversations[self._key] = self._link_after(reply)
        if workspace := running_workspace():
            for file in self._recovery.new_files(reply):
                workspace.attach(file)
            self._recovery.ended(self._key, reply)
            if reply.state is State.AUTH_REQUIRED:
                raise AuthRequired(sign_in_text(reply))
        return reply

    def _link_after(self, reply: Reply) -> Link:
        questions = tuple(each for each in reply.requests if isinstance(each, Question))
        return Link(
            url=reply._url,
            context_id=reply.context_id or self.link.context_id,
            task_id=reply.task_id if reply.state in WAITING else "",
            approvals=approvals_of(reply),
            questions=questions if self._relays_questions else (),
            pause=reply._pause if dialects.is_worth_keeping(reply._pause) else "",
        )

    def _link_after_error(self, error: BaseException) -> Link:
        link = unattended(self.link)
        heard = self._call.transcript
        ended = error.reply if isinstance(error, RemoteAgentError) else None
        if heard and heard.context_id:
            link = Link(url=heard.url, context_id=heard.context_id)
        elif ended or isinstance(error, UnknownTaskError):
            link = Link(url=link.url, context_id=link.context_id)
        return replace(link, outgrown=bool(ended and ended.reason == OUTGROWN))


def sign_in_text(reply: Reply) -> str:
    return one_line(reply.text, MAX_REASON_CHARS) or "Sign-in is needed."


def _request(outgoing: Outgoing, after: Reply) -> SendMessageRequest:
    try:
        match after.requests:
            case [Question(schema=dict(schema), id=id)] if schema.get("type") != "string":
                with suppress(json.JSONDecodeError):
                    if not outgoing.files:
                        data = outgoing.data
                        answer = data[0].value if data else json.loads(outgoing.text)
                        return compose(after=after, answers={id: answer})
        data = outgoing.data
        return compose(outgoing.text, after=after, files=outgoing.files, data=data or None)
    except (ValueError, RecursionError) as error:
        raise RemoteAgentError(f"Nothing was sent. {error}") from error
