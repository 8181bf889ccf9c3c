"""LangGraph agents for the shared tests."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import wraps

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, after_model
from langchain_core.tools import tool
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from any2a_langgraph import remote_tool


def chat_model(url, **options):
    # On an address other than OpenAI's, a stream has no token counts unless it asks.
    options = {"api_key": "test", "max_retries": 0, "stream_usage": True, **options}
    return ChatOpenAI(model="scripted", base_url=url, **options)


def responses(url):
    return chat_model(url, use_responses_api=True)


def anthropic(url):
    from langchain_anthropic import ChatAnthropic

    return ChatAnthropic(model="claude-sonnet-4-6", base_url=url, api_key="test", max_retries=0)


def gemini(url):
    from langchain_google_genai import ChatGoogleGenerativeAI

    options = {"api_key": "test", "vertexai": False, "max_retries": 1}
    return ChatGoogleGenerativeAI(model="gemini-3-flash", base_url=url, **options)


def ask_user(question: str) -> str:
    """Ask the user a question."""
    return interrupt(question)


def mcp_tools(argv):
    server = {"transport": "stdio", "command": argv[0], "args": list(argv[1:])}
    with ThreadPoolExecutor() as pool:  # The caller may be inside an event loop.
        return pool.submit(asyncio.run, MultiServerMCPClient({"test": server}).get_tools()).result()


def confirming(function):
    @wraps(function)
    def confirm(**arguments):
        return function(**arguments) if interrupt("Go ahead?") else "It was called off."

    return confirm


def as_tool(agent, name):
    async def delegate(request: str) -> str:
        """Hand a request on."""
        return (await agent.ainvoke({"messages": [("user", request)]}))["messages"][-1].text

    return tool(name)(delegate)


def guarding(guard):
    @after_model
    def check(state, runtime):
        said = state["messages"][-1]
        return {"messages": [said.model_copy(update={"content": guard(said.text)})]}

    return check


def build(spec, model=chat_model):
    tools = [
        *spec.tools,
        *spec.gated_tools,
        *map(confirming, spec.confirming_tools),
        *map(remote_tool, spec.remotes),
        *(as_tool(build(each, model), each.name) for each in spec.sub_agents),
    ]
    if spec.asks:
        tools.append(ask_user)
    if spec.mcp_command:
        tools += mcp_tools(spec.mcp_command)
    gates = {tool.__name__: True for tool in spec.gated_tools}
    middleware = [HumanInTheLoopMiddleware(gates)] if gates else []
    if spec.guard:
        middleware.append(guarding(spec.guard))
    agent = create_agent(
        model(spec.model_url),
        tools,
        name=spec.name,
        system_prompt=spec.instructions,
        response_format=spec.output_type,
        middleware=middleware,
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
