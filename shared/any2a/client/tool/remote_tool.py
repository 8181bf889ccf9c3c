"""A remote agent as a model's tool, in no framework's form."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from any2a.adapter import RemoteStep
from any2a.adapter.relay import Link
from any2a.client.agent import RemoteAgent
from any2a.client.cleaning import for_terminal
from any2a.client.directory import Directory
from any2a.client.errors import RemoteAgentError
from any2a.client.reply import Reply
from any2a.client.tool import arguments, wording
from any2a.client.tool.hop import Hop
from any2a.client.tool.links import readable
from any2a.client.tool.recovery import Recovery
from any2a.client.tool.routing import route
from any2a.client.tool.targets import Target
from any2a.client.transport import background
from any2a.wire.pauses import describe


class RemoteTool:
    """The half of `remote_tool` that every framework shares. Wrap it to support another one.

    The name and description come from the card, which is fetched now unless both are given.
    `timeout` is in seconds, for each call. Without it a `RemoteAgent`'s own holds, if one was
    given; otherwise the time that the running turn has left, or 300 outside a server.
    """

    def __init__(
        self,
        agent: str | RemoteAgent | Directory,
        *,
        name: str | None = None,
        description: str | None = None,
        timeout: float | None = None,
    ) -> None:
        if not isinstance(agent, str | RemoteAgent | Directory):
            raise TypeError(
                f"A remote tool needs a URL, a RemoteAgent or a Directory, not "
                f"{type(agent).__name__}. To call a local agent, serve it and pass its URL."
            )
        self._target = Target(agent, name=name, description=description, timeout=timeout)
        self.name: str = self._target.name
        self.description: str = self._target.description

    @property
    def parameters(self) -> dict[str, Any]:
        """The arguments' JSON schema: `message`, `files`, `data`, and for a directory `agent`."""
        return arguments.schema(for_directory=isinstance(self._target.remote, Directory))

    async def call(
        self,
        message: str,
        *,
        agent: str | None = None,
        links: Sequence[str] = (),
        files: Sequence[str] | None = None,
        data: Any = None,
        call_id: str | None = None,
    ) -> RemoteStep:
        """Send the model's message. A failure or a question comes back as the step's text.

        `files` are names of this conversation's files, and `data` is JSON text or a value.

        `links` are this tool's earlier steps' links in this conversation, oldest first. Inside an
        any2a server they are not needed, and a remote sign-in raises `AuthRequired`. A turn that
        recovers makes the call again with the same `call_id`, which picks the remote task up.
        """
        return await background.run(self._call(message, agent, links, files, data, call_id))

    def call_sync(
        self,
        message: str,
        *,
        agent: str | None = None,
        links: Sequence[str] = (),
        files: Sequence[str] | None = None,
        data: Any = None,
        call_id: str | None = None,
    ) -> RemoteStep:
        return background.run_sync(self._call(message, agent, links, files, data, call_id))

    async def decide(
        self, link: str, decision: bool | Mapping[str, bool], *, call_id: str | None = None
    ) -> RemoteStep:
        """Pass down a person's decision on a step's approvals: on all, or on each by its id.

        An approval that is left out is denied. Deciding twice runs nothing twice.
        """
        return await background.run(self._decide(link, decision, call_id))

    def decide_sync(
        self, link: str, decision: bool | Mapping[str, bool], *, call_id: str | None = None
    ) -> RemoteStep:
        return background.run_sync(self._decide(link, decision, call_id))

    async def cancel(self, link: str) -> RemoteStep:
        """Cancel the remote task that a step left waiting, when nobody is there to decide.

        The conversation goes on from the new step's link. A failure comes back as its text.
        """
        return await background.run(self._cancel(link))

    def cancel_sync(self, link: str) -> RemoteStep:
        return background.run_sync(self._cancel(link))

    def __repr__(self) -> str:
        return f"RemoteTool({self._target.remote!r}, name={self.name!r})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    async def _call(
        self,
        message: str,
        wanted: str | None,
        history: Sequence[str],
        files: Any,
        data: Any,
        call_id: str | None,
    ) -> RemoteStep:
        recovery = Recovery(call_id, self.name, message, wanted or "")
        try:
            outgoing = await arguments.read_arguments(message, files, data)
            agent = await self._target.pick(str(wanted or ""))
            conversations = self._target.conversations(agent, readable(history))
            key, text = recovery.key, message
            if key is None:
                key, text = await route(agent, conversations, message)
        except RemoteAgentError as error:
            return _unsent(error)
        hop = Hop(self._target, agent, conversations, key, recovery)
        return await _step(hop, hop.say(replace(outgoing, text=text)))

    async def _decide(
        self, encoded: str, decision: bool | Mapping[str, bool], call_id: str | None
    ) -> RemoteStep:
        link = Link.decode(encoded)
        if not link.approvals:
            raise ValueError("decide() needs the link of a step that has approvals.")
        if not isinstance(decision, bool | Mapping):
            raise TypeError("A decision is True, False, or a mapping of approval ids to those.")
        answers = {
            approval.id: decision if isinstance(decision, bool) else decision.get(approval.id)
            for approval in link.approvals
        }
        recovery = Recovery(call_id, link.task_id, list(answers))
        return await self._follow_up(link, recovery, lambda hop: hop.answer(answers))

    async def _cancel(self, encoded: str) -> RemoteStep:
        link = Link.decode(encoded)
        if not link.task_id:
            return RemoteStep("No task was waiting.", encoded)
        return await self._follow_up(link, Recovery(None), Hop.cancel)

    async def _follow_up(
        self, link: Link, recovery: Recovery, exchange: Callable[[Hop], Awaitable[Reply]]
    ) -> RemoteStep:
        try:
            hop = Hop.following(link, self._target, recovery)
        except RemoteAgentError as error:
            return _unsent(error)
        return await _step(hop, exchange(hop))


async def _step(hop: Hop, exchange: Awaitable[Reply]) -> RemoteStep:
    try:
        reply = await exchange
    except RemoteAgentError as error:
        return RemoteStep(wording.describe_failure(error), hop.link.encode())
    if approvals := hop.link.approvals:
        return RemoteStep(for_terminal(describe(approvals)), hop.link.encode(), approvals)
    return RemoteStep(wording.describe_reply(reply), hop.link.encode())


def _unsent(error: RemoteAgentError) -> RemoteStep:
    return RemoteStep(wording.describe_failure(error), Link(url="").encode())
