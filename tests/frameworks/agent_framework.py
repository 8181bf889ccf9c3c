"""Microsoft Agent Framework agents, built from an `AgentSpec`."""

from agent_framework import Agent, AgentResponse, MCPStdioTool, Message, agent_middleware, tool
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient
from openai import AsyncOpenAI

from any2a import Question
from any2a_agent_framework import remote_tool

GAPS = {"confirming_tools": "A tool cannot pause in its own body."}
PAUSES_NATIVELY = False


def ask_user(question: str) -> Question:
    """Ask the user a question."""
    return Question(question)


def chat_client(url, kind=OpenAIChatCompletionClient):
    client = AsyncOpenAI(base_url=url, api_key="test", max_retries=0)
    return kind(model="scripted", async_client=client)


def responses_client(url):
    return chat_client(url, OpenAIChatClient)


def build(spec, make_client=chat_client):
    tools = [*spec.tools, *(tool(f, approval_mode="always_require") for f in spec.gated_tools)]
    tools += [remote_tool(remote) for remote in spec.remotes]
    tools += [build(each, make_client).as_tool() for each in spec.sub_agents]
    if spec.asks:
        tools.append(ask_user)
    if spec.mcp_command:
        command, *args = spec.mcp_command
        tools.append(MCPStdioTool("mcp", command, args=args))
    return Agent(
        make_client(spec.model_url),
        spec.instructions,
        name=spec.name,
        description=spec.description,
        tools=tools,
        default_options={"response_format": spec.output_type},
        middleware=[_as_middleware(spec.guard)] if spec.guard else None,
    )


def _as_middleware(guard):
    @agent_middleware
    async def check(context, call_next):
        await call_next()
        context.result = AgentResponse(messages=Message("assistant", [guard(context.result.text)]))

    return check


async def run_natively(agent, texts, decide=None):
    """`decide` has nothing to answer: outside a server, a remote approval is denied."""
    session = agent.create_session()
    return [(await agent.run(text, session=session)).messages[-1].text for text in texts]


SMALLEST_AGENT = """
from agent_framework import Agent
from agent_framework.openai import OpenAIChatClient
agent = Agent(OpenAIChatClient(model="scripted"), name="stock")
"""
