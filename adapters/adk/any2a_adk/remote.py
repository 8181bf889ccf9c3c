"""A remote A2A agent as an ADK tool.

Approvals use ADK's tool confirmation. Its other way to pause, a generator that yields
`RequestInput`, cancels and reruns the calls beside it, and fails under a `SequentialAgent`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from google.adk.events import Event, EventActions
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_confirmation import ToolConfirmation
from google.adk.tools.tool_context import ToolContext
from google.genai import types

from any2a import Directory, RemoteAgent, RemoteTool
from any2a.adapter import DENIED, relay_call

# Keys in the payload of a confirmation.
LINK = "any2a_link"
DECISIONS = "any2a_decisions"
_AGAIN = "any2a_again"

_WAITING = {"error": "The remote agent needs the user's approval, and does not have it yet."}


def remote_tool(
    agent: str | RemoteAgent | Directory,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
) -> BaseTool:
    """A tool that sends a message to an A2A agent, or to any agent of a `Directory`.

    The name and description come from the card, which is fetched now unless both are given.
    When the agent asks for approval, the tool asks for confirmation. `timeout` is in seconds;
    inside a server it defaults to the time that the turn has left.
    """
    return RemoteAgentTool(RemoteTool(agent, name=name, description=description, timeout=timeout))


def links_key(name: str) -> str:
    """Where in the session's state a tool or an agent keeps its remote conversations."""
    return f"any2a:{name}"


def with_link(links: Iterable[str] | None, link: str, *, replacing: str | None) -> list[str]:
    return [*(each for each in links or () if each not in (replacing, link)), link]


class RemoteAgentTool(BaseTool):
    def __init__(self, remote: RemoteTool) -> None:
        super().__init__(name=remote.name, description=remote.description)
        self._remote = remote

    def _get_declaration(self) -> types.FunctionDeclaration:
        """ADK's documented hook for a tool with a schema of its own, despite the underscore."""
        return types.FunctionDeclaration(
            name=self.name,
            description=self.description,
            parameters_json_schema=self._remote.parameters,
        )

    async def process_llm_request(
        self, *, tool_context: ToolContext, llm_request: LlmRequest
    ) -> None:
        await super().process_llm_request(tool_context=tool_context, llm_request=llm_request)
        await _replay_calls_that_ask_again(tool_context)

    async def run_async(self, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
        asked, answer = _last_request(tool_context), tool_context.tool_confirmation
        # A request without a link is the owner's own, about calling this tool at all.
        decided = asked.payload.get(LINK) if asked and isinstance(asked.payload, dict) else None
        if asked and decided and not answer:
            return _pause(tool_context, asked.hint, {**(asked.payload or {}), _AGAIN: False})

        key, call_id = links_key(self.name), tool_context.function_call_id
        if decided and answer:
            given = answer.payload if isinstance(answer.payload, dict) else {}
            decision = given.get(DECISIONS, answer.confirmed)
            step = await self._remote.decide(decided, decision, call_id=call_id)
        elif answer and not answer.confirmed:
            return {"error": DENIED}
        elif isinstance(args.get("message"), str):
            links = tool_context.state.get(key) or ()
            step = await relay_call(self._remote, args, links=links, call_id=call_id)
        else:
            return {"error": "Give the message as text, in the argument `message`."}

        # Read again, as a call beside this one may have added its link.
        earlier = tool_context.state.get(key)
        tool_context.state[key] = with_link(earlier, step.link, replacing=decided)
        if not step.approvals:
            return step.text
        approvals = [asdict(approval) for approval in step.approvals]
        payload = {LINK: step.link, "approvals": approvals, _AGAIN: bool(answer)}
        return _pause(tool_context, step.text, payload)


def _pause(context: ToolContext, hint: str, payload: dict[str, Any]) -> dict[str, str]:
    context.request_confirmation(hint=hint, payload=payload)
    if not payload[_AGAIN]:
        context.actions.skip_summarization = True
    return dict(_WAITING)


def _newest_first(context: ToolContext) -> Iterator[Event]:
    """What this agent has done in this invocation."""
    for event in reversed(context.session.events):
        if event.invocation_id != context.invocation_id:
            return
        if (event.author, event.branch) == (context.agent_name, context.branch):
            yield event


def _last_request(context: ToolContext) -> ToolConfirmation | None:
    """What this call last asked to have confirmed, if it is not a new call."""
    for event in _newest_first(context):
        if request := event.actions.requested_tool_confirmations.get(
            context.function_call_id or ""
        ):
            return request
        if any(call.id == context.function_call_id for call in event.get_function_calls()):
            break
    return None


async def _replay_calls_that_ask_again(context: ToolContext) -> None:
    """Get a second pause out of calls that were confirmed once.

    ADK ignores a request for confirmation from a call that it is resuming, but not from one that
    it replays. It replays a call that has no result and has had an answer on its own branch, so
    this writes both into the session. The model sees neither, as their content has no role.
    """
    last = next(_newest_first(context), None)
    if last is None or not last.get_function_responses():
        return
    again = {
        id: request
        for id, request in last.actions.requested_tool_confirmations.items()
        if isinstance(request.payload, dict) and request.payload.get(_AGAIN)
    }
    if not again:
        return
    calls = {
        call.id: call
        for event in reversed(list(_newest_first(context)))
        for call in event.get_function_calls()
        if call.id in again
    }
    scope = last.model_dump(include={"invocation_id", "isolation_scope", "node_info"})
    replay = Event(
        **scope,
        author=last.author,
        branch=last.branch,
        content=types.Content(parts=[types.Part(function_call=call) for call in calls.values()]),
        actions=EventActions(requested_tool_confirmations=again),
    )
    branch = ".".join(filter(None, [last.branch, f"any2a@{next(iter(again))}"]))
    sessions = context.get_invocation_context().session_service
    await sessions.append_event(context.session, replay)
    await sessions.append_event(context.session, Event(**scope, author="user", branch=branch))
