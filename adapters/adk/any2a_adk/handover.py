"""A remote A2A agent as an ADK sub-agent or workflow node.

It pauses with ADK's own calls: `adk_request_confirmation` for approvals, `adk_request_input` for
anything else. The link that an answer belongs to is on the event that asked, out of models' sight.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import asdict
from typing import Any

from google.adk.agents import BaseAgent, Context, InvocationContext, LoopAgent, SequentialAgent
from google.adk.agents.run_config import StreamingMode  # type: ignore[attr-defined]
from google.adk.events import Event
from google.genai import types

from any2a import DelegateStep, RemoteAgent, RemoteDelegate
from any2a.adapter import Answer, Approval, Delta, current_turn
from any2a_adk.answers import output_of, record_answer
from any2a_adk.content import Message, part_of, text_of
from any2a_adk.history import CONFIRMATION, INPUT_REQUEST
from any2a_adk.remote import DECISIONS, LINK, links_key, with_link
from any2a_adk.state import served_conversation


def remote_agent(
    agent: str | RemoteAgent,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
) -> BaseAgent:
    """An agent that hands the user's message to an A2A agent, which then gives the answer.

    Put it in `sub_agents` or in a `Workflow`. The options are as for `remote_tool`.
    """
    delegate = RemoteDelegate(agent, name=name, description=description, timeout=timeout)
    return RemoteSubAgent(name=delegate.name, description=delegate.description, delegate=delegate)


class RemoteSubAgent(BaseAgent):
    delegate: RemoteDelegate
    rerun_on_resume: bool = True
    """Or ADK would take the answer to a pause for this agent's output."""
    node_input: Any = None
    """Set on the copy that runs as a node, if its input is not the user's message."""

    async def _run_impl(self, *, ctx: Context, node_input: Any) -> AsyncGenerator[Any, None]:
        """ADK's hook for running as a node, which takes an input and gives an output."""
        handed = None if node_input == ctx.user_content else node_input
        agent = self.model_copy(update={"node_input": handed})
        async with aclosing(BaseAgent._run_impl(agent, ctx=ctx, node_input=None)) as events:
            async for event in events:
                if (output := output_of(event)) is not None:
                    event.output = output
                    # With this, ADK stores only the text, and gives that to a resumed workflow.
                    event.node_info.message_as_output = output == text_of(event.content)
                yield event

    async def _run_async_impl(self, ctx: InvocationContext) -> AsyncGenerator[Event, None]:
        """ADK's hook for an agent's own logic."""
        earlier = self._earlier_steps(ctx)
        pause = earlier[-1] if earlier and earlier[-1].long_running_tool_ids else None
        response = _response_to(pause, ctx) if pause else None
        if pause and response is None:
            # Another agent's pause was answered, and this one still waits.
            yield pause.model_copy(update={"id": Event.new_id()})
            return

        if earlier and not pause and self._is_repeated(earlier[-1], ctx):
            return

        # A process that takes the turn over comes to the same id, and so picks the task up.
        call_id = f"{ctx.invocation_id}/{ctx.branch or ''}/{self.name}/{len(earlier)}"
        if conversation := served_conversation(ctx.session):
            await current_turn().checkpoint(conversation.encode, starting=call_id)
        key, answered = links_key(self.name), None
        if pause and response is not None:
            answered = (pause.custom_metadata or {})[LINK]
            steps = self.delegate.resume(answered, _answers(pause, response), call_id=call_id)
        else:
            text, files, data = await self._message(ctx)
            links = ctx.session.state.get(key) or ()
            steps = self.delegate.run(text, files=files, data=data, links=links, call_id=call_id)

        streams = ctx.run_config and ctx.run_config.streaming_mode == StreamingMode.SSE
        async with aclosing(steps):
            async for step in steps:
                if not isinstance(step, Delta):
                    event = await self._outcome(ctx, step)
                    links = with_link(ctx.session.state.get(key), step.link, replacing=answered)
                    event.actions.state_delta[key] = links
                    yield event
                elif streams:
                    yield self._event(ctx, types.Part(text=step.text), partial=True)
        if conversation:
            await current_turn().checkpoint(conversation.encode, ended=call_id)

    def _earlier_steps(self, ctx: InvocationContext) -> list[Event]:
        """This agent's answers and pauses in this invocation."""
        place = ctx.invocation_id, self.name, ctx.branch
        return [
            event
            for event in ctx.session.events
            if (event.invocation_id, event.author, event.branch) == place
            and LINK in (event.custom_metadata or {})
        ]

    def _is_repeated(self, answer: Event, ctx: InvocationContext) -> bool:
        """A sequence or a loop that stopped before it noted its next step makes this one again."""
        parent = self.parent_agent
        if not (ctx.is_resumable and isinstance(parent, SequentialAgent | LoopAgent)):
            return False
        steps = (e for e in reversed(ctx.session.events) if e.author == parent.name or e is answer)
        return next(steps) is answer

    async def _message(self, ctx: InvocationContext) -> Message:
        if self.node_input is not None:
            return Message.of(self.node_input)
        conversation = served_conversation(ctx.session)
        received = conversation and conversation.received
        # What a plugin has edited out of the message must not be sent either.
        if received and received.became(ctx.user_content):
            return await received.message(current_turn())
        return Message.of(ctx.user_content)

    async def _outcome(self, ctx: InvocationContext, step: DelegateStep) -> Event:
        if step.requests:
            call = _call_that_asks(step, self.name)
            event = self._event(ctx, types.Part(function_call=call))
            event.long_running_tool_ids = {str(call.id)}
        else:
            event = await self._answer(ctx, step.answer)
        event.custom_metadata = {**(event.custom_metadata or {}), LINK: step.link}
        return event

    async def _answer(self, ctx: InvocationContext, answer: Answer) -> Event:
        context = Context(ctx)
        parts = [types.Part(text=answer.text)]
        for file in answer.files:
            if ctx.artifact_service:
                await context.save_artifact(file.name, part_of(file))
            else:
                parts.append(part_of(file))
        event = self._event(ctx, *parts, actions=context.actions)
        record_answer(event, answer)
        if ctx.is_resumable:
            ctx.set_agent_state(self.name, end_of_agent=True)
            event.actions.end_of_agent = True
        return event

    def _event(self, ctx: InvocationContext, *parts: types.Part, **fields: Any) -> Event:
        content = types.Content(role="model", parts=list(parts))
        fields |= {"invocation_id": ctx.invocation_id, "author": self.name, "branch": ctx.branch}
        return Event(content=content, **fields)


def _call_that_asks(step: DelegateStep, agent: str) -> types.FunctionCall:
    id = f"adk-{Event.new_id()}"
    payload = {
        "approvals": [asdict(each) for each in step.requests if isinstance(each, Approval)],
        "questions": [asdict(each) for each in step.requests if not isinstance(each, Approval)],
    }
    if payload["questions"]:
        args: dict[str, Any] = {"message": step.text, "payload": payload}
        return types.FunctionCall(id=id, name=INPUT_REQUEST, args=args)
    args = {
        "originalFunctionCall": {"id": f"{id}-task", "name": agent, "args": {}},
        "toolConfirmation": {"hint": step.text, "payload": payload},
    }
    return types.FunctionCall(id=id, name=CONFIRMATION, args=args)


def _response_to(pause: Event, ctx: InvocationContext) -> dict[str, Any] | None:
    for event in reversed(ctx.session.events):
        if event.id == pause.id:
            break
        for response in event.get_function_responses():
            if event.author == "user" and response.id in (pause.long_running_tool_ids or ()):
                return response.response or {}
    return None


def _answers(pause: Event, response: dict[str, Any]) -> dict[str, Any] | bool:
    """From any2a's server they come by id. ADK's own clients give one value for the whole call."""
    [call] = pause.get_function_calls()
    if isinstance(payload := response.get("payload"), dict) and DECISIONS in payload:
        return dict(payload[DECISIONS])
    if call.name == CONFIRMATION:
        return response.get("confirmed") is True
    asked = (call.args or {})["payload"]
    result = response.get("result", response)
    ids = {request["id"] for requests in asked.values() for request in requests}
    if isinstance(result, dict) and result.keys() == ids:
        return result
    denied = {approval["id"]: False for approval in asked["approvals"]}
    return denied | {question["id"]: result for question in asked["questions"]}
