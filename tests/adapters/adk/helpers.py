"""Agents, calls and small steps that the ADK tests share."""

from google.adk.agents import (
    LoopAgent,
    ParallelAgent,
    SequentialAgent,
)
from google.adk.workflow import START, Workflow

from any2a import (
    Delta,
    Progress,
    RemoteAgentError,
)
from any2a.testing import Call
from tests.frameworks import adk

PATIENCE = 30
PNG = b"\x89PNG\r\n\x1a\n\xff\x00"
LAMP, DESK = Call("order", sku="LAMP"), Call("order", sku="DESK")


def results(request):
    return " | ".join(request.results)


def count(sku: str) -> str:
    """Count an item."""
    return f"41 of {sku}"


async def stream(remote, text, **options):
    *notes, reply = [event async for event in remote.stream(text, **options)]
    deltas = "".join(note.text for note in notes if isinstance(note, Delta))
    return deltas, [note.text for note in notes if isinstance(note, Progress)], reply


def nested(kind, inner, llm):
    """`inner` inside another kind of agent, whose later steps each say "After."."""
    after = llm("after", lambda request: "After.")
    match kind:
        case "sequence":
            return SequentialAgent(name="outer", sub_agents=[inner, after])
        case "loop":
            return LoopAgent(name="outer", sub_agents=[inner, after], max_iterations=1)
        case "parallel":
            side = llm("side", lambda request: "Aside.")
            both = ParallelAgent(name="both", sub_agents=[inner, side])
            return SequentialAgent(name="outer", sub_agents=[both, after])
        case "workflow":
            return Workflow(name="outer", edges=[(START, inner, after)])


PIPELINES = ["sequence", "loop", "parallel"]
NESTINGS = [*PIPELINES, "workflow"]


def desk_before(kind, clerk, llm, **options):
    """The desk transfers to a sequence: a first step, and then `clerk` inside a `kind`."""
    first = llm("first", lambda request: "First.", **options)
    steps = SequentialAgent(name="steps", sub_agents=[first, nested(kind, clerk, llm)])
    transfer = Call("transfer_to_agent", agent_name="steps")
    return llm("desk", [["One moment.", transfer], "Goodbye."], sub_agents=[steps], **options)


def requests_by_agent(llm):
    return {name: len(model.requests) for name, model in llm.models.items() if name != "side"}


MODELS = [adk.model, adk.gemini, adk.anthropic, adk.responses, adk.litellm]


async def outcome(remote, text=None, **options):
    """The reply, even if the task failed."""
    try:
        return await remote.ask(text, **options)
    except RemoteAgentError as failure:
        assert failure.reply, failure
        return failure.reply
