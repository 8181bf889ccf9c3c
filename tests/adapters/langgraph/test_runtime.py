from dataclasses import dataclass
from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore
from pydantic import BaseModel

from any2a import (
    Factory,
    RemoteAgent,
)
from any2a.auth import Tokens
from any2a.testing import Call
from any2a_langgraph import LangGraphAdapter
from tests.adapters.langgraph.helpers import line_of, results, say


async def test_context_and_config_come_from_each_request(served, model, llm):
    @dataclass
    class Context:
        user: str

    def whoami(runtime: ToolRuntime[Context]) -> str:
        """Name the user."""
        return f"{runtime.context.user} in {get_config()['configurable']['region']}"

    async def config(turn):
        return {"configurable": {"region": turn.metadata["region"], "thread_id": "shared"}}

    agent = create_agent(llm, [whoami], context_schema=Context, checkpointer=InMemorySaver())
    adapter = LangGraphAdapter(agent, context=lambda turn: Context(turn.caller), config=config)
    url = served(adapter, auth=Tokens({"a": "ann", "b": "bob"})).url
    for token, user in [("a", "ann"), ("b", "bob")]:
        model.play([Call("whoami"), results])
        reply = await RemoteAgent(url, token=token).ask("Who?", metadata={"region": "eu"})
        assert reply.text == f"{user} in eu"
        assert model.requests[-1].texts("user") == ["Who?"]


@dataclass
class Settings:
    greeting: str = "hello"


class SettingsModel(BaseModel):
    greeting: str = "hello"


class SettingsDict(TypedDict):
    greeting: str


@pytest.mark.parametrize("schema", [Settings, SettingsModel, SettingsDict])
async def test_a_context_schema_gives_its_defaults(served, schema):
    def greet(state, runtime: Runtime):
        context = runtime.context
        text = context.get("greeting", "hello") if schema is SettingsDict else context.greeting
        return say(text)(state)

    graph = line_of(greet, schemas={"context_schema": schema})
    assert (await served(graph).ask("Hi")).text == "hello"


def test_a_context_with_no_default_is_named_at_start_up(caplog):
    @dataclass
    class Customer:
        id: str

    LangGraphAdapter(line_of(say("Hi"), schemas={"context_schema": Customer}))
    assert "'id'" in caplog.text and "context=lambda turn: Customer(" in caplog.text


def remember(state, runtime: Runtime):
    runtime.store.put(("notes",), state["messages"][-1].text, {})
    return say("+".join(sorted(item.key for item in runtime.store.search(("notes",)))))(state)


@pytest.mark.parametrize("agent", [line_of(remember), Factory(lambda: line_of(remember))])
async def test_each_caller_has_a_store_that_outlasts_a_conversation(served, agent):
    url = served(agent, auth=Tokens({"a": "ann", "b": "bob"})).url
    ann, bob = RemoteAgent(url, token="a"), RemoteAgent(url, token="b")
    replies = [await who.ask(text) for who, text in [(ann, "x"), (bob, "y"), (ann, "z")]]
    assert [reply.text for reply in replies] == ["x", "y", "x+z"]


async def test_the_owners_store_is_used(served):
    own, given = InMemoryStore(), InMemoryStore()
    graph = line_of(remember, store=own)
    await served(graph).ask("x")
    await served(LangGraphAdapter(graph, store=given)).ask("y")
    assert [[item.key for item in store.search(())] for store in (own, given)] == [["x"], ["y"]]
    with pytest.raises(TypeError, match="to_a2a"):
        LangGraphAdapter(graph, store="sqlite:///agents.db")
