import json
from base64 import b64encode

import pytest
from langchain_classic.agents import (
    AgentExecutor,
    create_react_agent,
    create_tool_calling_agent,
    initialize_agent,
)
from langchain_classic.memory import ConversationBufferWindowMemory
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.prompts import PromptTemplate
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

from any2a import Approval, File, Paused, RemoteAgentError, State, Turn
from any2a.testing import Call
from any2a_langchain import LangChainAdapter, remote_tool, requires_approval
from tests.adapters.langgraph.helpers import PNG, Shop, results, spelled, streamed
from tests.frameworks.langchain import chat_prompt
from tests.frameworks.langgraph import anthropic

REACT = PromptTemplate.from_template("{tools} {tool_names} {input}\n{agent_scratchpad}")


@pytest.fixture
def shop():
    return Shop()


def executor(llm, tools, **options):
    prompt = chat_prompt("Be brief.", ("placeholder", "{agent_scratchpad}"))
    return AgentExecutor(
        agent=create_tool_calling_agent(llm, tools, prompt), tools=tools, **options
    )


def act(name, text):
    return f"Thought: private\nAction: {name}\nAction Input: {text}"


@pytest.mark.parametrize("legacy", [False, True])
async def test_a_react_agent_pauses_and_shows_no_thought(start, model, llm, shop, legacy):
    tools = [tool(shop.count), tool(requires_approval(shop.order))]
    agent = AgentExecutor(agent=create_react_agent(llm, tools, REACT), tools=tools)
    remote = start(initialize_agent(tools, llm) if legacy else agent)
    model.play([act("count", "A"), act("order", "A"), "Thought: private\nFinal Answer: Done."])

    waiting = await remote.ask("Order")
    assert ([r.tool for r in waiting.requests], shop.ran) == (["order"], ["count A"])
    events = [event async for event in remote.stream("yes", after=waiting)]

    assert (events[-1].text, shop.ran) == ("Done.", ["count A", "order A"])
    assert "private" not in str(events)
    assert "41 of A" in model.requests[-1].prompt and "ordered A" in model.requests[-1].prompt


async def test_the_model_is_sent_what_the_executor_alone_would_send(start, model, llm, shop):
    def stock(sku: str) -> dict:
        """Look an item up."""
        return {"sku": sku, "left": None}

    agent = executor(llm, [tool(stock)], trim_intermediate_steps=2)
    calls = [Call("stock", sku="Ä"), [Call("stock", sku="B"), Call("stock", sku="B")], "Done."]
    model.play(calls * 2)
    await agent.ainvoke({"input": "Go"})
    await start(agent).ask("Go")
    sent = [(r.texts("user"), r.texts("tool"), len(r.messages)) for r in model.requests]
    assert sent[3:] == sent[:3] and json.loads(sent[1][1][0]) == {"sku": "Ä", "left": None}


async def test_broken_output_and_unknown_tools_go_back_to_the_model(start, model, llm, shop):
    tools = [tool(shop.count)]
    planner = create_react_agent(llm, tools, REACT)
    model.play(["Rambling", act("missing", "A"), act("count", "A"), "Final Answer: Done."] * 2)
    agent = AgentExecutor(agent=planner, tools=tools, handle_parsing_errors=True)
    await agent.ainvoke({"input": "Go"})
    assert (await start(agent).ask("Go")).text == "Done."
    assert model.requests[-1].prompt == model.requests[3].prompt


async def test_running_out_of_steps_is_a_failure(start, model, llm, shop):
    model.play(lambda request: Call("count", sku="A"))
    with pytest.raises(RemoteAgentError, match="limit of steps") as failure:
        await start(executor(llm, [tool(shop.count)], max_iterations=2)).ask("Go")
    assert (failure.value.state, len(shop.ran)) == (State.FAILED, 2)


async def test_a_return_direct_tool_gives_the_answer_after_its_approval(start, model, llm, shop):
    model.play([Call("order", sku="A")])
    tools = [tool(requires_approval(shop.order), return_direct=True)]
    remote = start(executor(llm, tools, return_intermediate_steps=True))
    reply = await remote.ask("yes", after=await remote.ask("Order"))
    assert (reply.text, reply.data) == ("ordered A", None)


async def test_an_executors_memory_keeps_its_window_and_is_not_shared(start, model, llm):
    memory = ConversationBufferWindowMemory(k=1, memory_key="chat_history", return_messages=True)
    remote = start(executor(llm, [], memory=memory).with_config(run_name="clerk"))
    model.play(lambda request: "+".join(request.texts("user")))
    ada = await remote.ask("b", after=await remote.ask("a"))
    assert ((await remote.ask("x")).text, (await remote.ask("c", after=ada)).text) == ("x", "b+c")
    assert not memory.chat_memory.messages


async def test_a_tools_artifact_is_a_file(start, model, llm):
    @tool(response_format="content_and_artifact")
    def draw():
        """Draw a chart."""
        block = {"type": "image", "base64": b64encode(PNG).decode(), "mime_type": "image/png"}
        return "Drawn.", block

    model.play([Call("draw"), results])
    reply = await start(executor(llm, [draw])).ask("Draw")
    assert (reply.text, list(reply.files)) == ("Drawn.", [File("image.png", PNG)])


async def test_content_blocks_are_text(start, model, shop):
    model.play([Call("count", sku="A"), *spelled("Plenty.")])
    remote = start(executor(anthropic(model.url), [tool(shop.count)]))
    assert await streamed(remote) == ("Plenty.", "Plenty.")


async def test_an_executor_inside_a_chain_never_runs_a_gated_tool(start, model, llm, shop):
    model.play([Call("order", sku="A")])
    inner = executor(llm, [tool(requires_approval(shop.order))])
    remote = start(inner | (lambda output: output["output"]))
    with pytest.raises(RemoteAgentError, match="needs a person's approval"):
        await remote.ask("Order")
    assert shop.ran == []


def test_with_no_server_a_remote_approval_is_denied(start, shop):
    def warehouse(turn: Turn):
        """Takes orders."""
        if not turn.resumes:
            return Paused([Approval("order", id="a")])
        return shop.order("A") if turn.answers["a"] else "Not ordered."

    assert "Not ordered." in remote_tool(start(warehouse)).invoke("Order")
    assert shop.ran == []


@pytest.mark.parametrize("tools_call", [True, False])
async def test_an_executor_inside_a_chain_that_runs_out_of_steps_fails(
    start, model, llm, shop, tools_call
):
    tools = [tool(shop.count)]
    inner = executor(llm, tools, max_iterations=1)
    if not tools_call:
        agent = create_react_agent(llm, tools, REACT)
        inner = AgentExecutor(agent=agent, tools=tools, max_iterations=1)
    model.play([Call("count", sku="A") if tools_call else act("count", "A")])
    with pytest.raises(RemoteAgentError, match="limit of steps"):
        await start(inner | (lambda output: output["output"])).ask("Count")


class Tokens(BaseCallbackHandler):
    def __init__(self):
        self.seen = []

    def on_llm_new_token(self, token, **kwargs):
        self.seen.append(token)


@pytest.mark.parametrize("stream", [False, True])
async def test_the_model_streams_only_for_a_caller_who_does(start, model, llm, stream):
    model.play(["Three left."])

    reply = await start(executor(llm, []), stream=stream).ask("Any lamps?")

    assert (reply.text, model.requests[0].body["stream"]) == ("Three left.", stream)


async def test_a_model_that_is_set_to_stream_does_though_the_caller_waits(start, model, llm):
    model.play(["Three left."])
    agent = executor(llm.model_copy(update={"streaming": True}), [])

    await start(agent, stream=False).ask("Any lamps?")

    assert model.requests[0].body["stream"]


@pytest.mark.parametrize("where", ["model", "bound model", "executor", "config"])
async def test_a_callback_gets_the_tokens_though_the_caller_waits(start, model, llm, where):
    own = {"callbacks": [tokens := Tokens()]}
    agents = {
        "model": executor(llm.model_copy(update=own), []),
        "bound model": AgentExecutor(
            agent=executor(llm, []).agent.runnable.with_config(own), tools=[]
        ),
        "executor": executor(llm, []).with_config(own),
        "config": LangChainAdapter(executor(llm, []), config=lambda turn: own),
    }
    model.play([["Three ", "left."]])

    await start(agents[where], stream=False).ask("Any lamps?")

    assert "".join(tokens.seen) == "Three left."


class Rewriting(BaseCallbackHandler):
    def __init__(self, *skus):
        self.skus = iter(skus)

    def on_agent_action(self, action, **_):
        action.tool_input["sku"] = next(self.skus)


async def test_a_tool_gets_the_input_that_a_callback_has_changed(start, model, llm, shop):
    remote = start(executor(llm, [tool(shop.count)], callbacks=[Rewriting("B")]))
    model.play([Call("count", sku="A"), "Done."])

    assert ((await remote.ask("Count")).text, shop.ran) == ("Done.", ["count B"])


async def test_a_changed_input_runs_only_as_it_was_approved(start, model, llm, shop):
    tools = [tool(requires_approval(shop.order))]
    remote = start(executor(llm, tools, callbacks=[Rewriting("B", "C", "C")]))
    model.play([Call("order", sku="A"), "Done."])

    first = await remote.ask("Order")
    second = await remote.ask("yes", after=first)
    assert [each.requests[0].arguments for each in (first, second)] == [{"sku": "B"}, {"sku": "C"}]
    assert shop.ran == []

    assert ((await remote.ask("yes", after=second)).text, shop.ran) == ("Done.", ["order C"])


async def test_a_models_own_stream_runs_for_a_caller_who_waits(model):
    class Redacting(ChatOpenAI):
        async def _astream(self, *arguments, **options):
            async for chunk in super()._astream(*arguments, **options):
                chunk.message.content = chunk.message.content.replace("4111", "####")
                yield chunk

    llm = Redacting(model="scripted", base_url=model.url, api_key="test")
    adapter = LangChainAdapter(executor(llm, []))
    model.play(["4111"])

    events = [event async for event in adapter.run(Turn(prompt="Which card?", streamed=False))]

    assert events[-1].text == "####"
