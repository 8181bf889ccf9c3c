"""LangGraph agents for the shared tests."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from any2a_langgraph import remote_tool


def chat_model(url):
    return ChatOpenAI(model="scripted", base_url=url, api_key="test", max_retries=0)


def ask_user(question: str) -> str:
    """Ask the user a question."""
    return interrupt(question)


def mcp_tools(argv):
    server = {"transport": "stdio", "command": argv[0], "args": list(argv[1:])}
    with ThreadPoolExecutor() as pool:  # The caller may be inside an event loop.
        return pool.submit(asyncio.run, MultiServerMCPClient({"test": server}).get_tools()).result()


def build(spec):
    tools = [*spec.tools, *spec.gated_tools, *map(remote_tool, spec.remotes)]
    if spec.asks:
        tools.append(ask_user)
    if spec.mcp_command:
        tools += mcp_tools(spec.mcp_command)
    gates = {tool.__name__: True for tool in spec.gated_tools}
    agent = create_agent(
        chat_model(spec.model_url),
        tools,
        name=spec.name,
        system_prompt=spec.instructions,
        response_format=spec.output_type,
        middleware=[HumanInTheLoopMiddleware(gates)] if gates else [],
    )
    return agent.with_config(metadata={"description": spec.description})


async def run_natively(agent, texts, decide=None):
    agent = agent.copy({"checkpointer": InMemorySaver()})
    config = {"configurable": {"thread_id": "native"}}
    decision = {"type": "approve" if decide else "reject"}
    answers = []
    for text in texts:
        output = await agent.ainvoke({"messages": [("user", text)]}, config)
        while pauses := output.get("__interrupt__"):
            assert decide is not None, f"The agent paused: {pauses}"
            resume = {
                pause.id: {"decisions": [decision for _ in pause.value["action_requests"]]}
                for pause in pauses
            }
            output = await agent.ainvoke(Command(resume=resume), config)
        answers.append(output["messages"][-1].text)
    return answers


SMALLEST_AGENT = """
from langchain.agents import create_agent
agent = create_agent("openai:scripted", name="stock")
"""
