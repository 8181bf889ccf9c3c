import operator
from importlib.util import find_spec
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

from any2a import (
    Delta,
)

PNG = b"\x89PNG\r\n\x1a\n\xff\x00"
VERSION = {"A2A-Version": "1.0"}


class Shop:
    def __init__(self):
        self.ran = []

    def order(self, sku: str) -> str:
        """Order an item."""
        self.ran.append(f"order {sku}")
        return f"ordered {sku}"

    def count(self, sku: str) -> str:
        """Count an item."""
        self.ran.append(f"count {sku}")
        return f"41 of {sku}"

    def ship(self, sku: str) -> str:
        """Ship an item, if a person agrees."""
        if not interrupt({"sku": sku}, response_schema=bool):
            return f"kept {sku}"
        self.ran.append(f"ship {sku}")
        return f"shipped {sku}"


def hand_built(llm, tools, **options):
    """The classic loop, whose one ToolNode runs all calls together."""

    async def think(state):
        return {"messages": [await llm.bind_tools(tools).ainvoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node(think).add_node("act", ToolNode(tools))
    graph.add_edge(START, "think").add_edge("act", "think")
    graph.add_conditional_edges("think", tools_condition, {"tools": "act", "__end__": "__end__"})
    return graph.compile(**options)


def line_of(*nodes, state=MessagesState, schemas=None, **options):
    named = [(f"step{place}", node) for place, node in enumerate(nodes)]
    graph = StateGraph(state, **schemas or {}).add_sequence(named).add_edge(START, "step0")
    return graph.compile(**options)


def gated(llm, tools, gates, mode="batched", **options):
    gate = HumanInTheLoopMiddleware(gates, interrupt_mode=mode)
    return create_agent(llm, tools, middleware=[gate], **options)


def as_tool(agent):
    async def delegate(job: str) -> str:
        """Hand a job on."""
        return (await agent.ainvoke({"messages": [("user", job)]}))["messages"][-1].text

    return delegate


def say(text):
    return lambda state: {"messages": [AIMessage(text)]}


def message(id):
    return {"messageId": str(id), "role": "ROLE_USER", "parts": [{"text": "Hi"}]}


def results(request):
    return " | ".join(request.results)


async def decide(remote, reply, *approved):
    """Approve the requests for these SKUs and deny the rest, through any number of pauses."""
    while reply.requests:
        answers = {r.id: r.arguments["sku"] in approved for r in reply.requests}
        reply = await remote.ask(answers=answers, after=reply)
    return reply


class Essay(TypedDict):
    topic: str
    notes: Annotated[list[str], operator.add]


def take_note(state):
    return {"notes": [state["topic"]]}


async def streamed(remote, text="Go"):
    """The text that came letter by letter, and the answer, which may also come as one piece."""
    events = [event async for event in remote.stream(text)]
    pieces = [each.text for each in events if isinstance(each, Delta)]
    whole = events[-1].text
    return "".join(pieces[:-1] if pieces[-1:] == [whole] else pieces), whole


def spelled(*texts):
    return [list(text) for text in texts]


def transcript():
    """A `TranscriptChannel`, which came with LangGraph 1.3, or else the reducer that it mimics."""
    if not find_spec("langgraph.channels.transcript"):
        return add_messages
    from langgraph.channels.transcript import TranscriptChannel

    return TranscriptChannel(list)
