"""Pydantic AI agents, built and run as their own users would."""

from pydantic_ai import Agent, CallDeferred, DeferredToolRequests, Tool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from any2a_pydantic_ai import remote_tool


def chat_model(url):
    provider = OpenAIProvider(base_url=url, api_key="test")
    provider.client.max_retries = 0
    return OpenAIChatModel("scripted", provider=provider)


def mcp_toolset(command):
    # Slow to import, and few tests need it.
    from fastmcp.client.transports import StdioTransport
    from pydantic_ai.mcp import MCPToolset

    return MCPToolset(StdioTransport(command[0], list(command[1:])), init_timeout=60)


def ask_user(question: str) -> str:
    """Ask the user a question."""
    raise CallDeferred(kind="question")


def build(spec):
    return Agent(
        chat_model(spec.model_url),
        name=spec.name,
        description=spec.description,
        instructions=spec.instructions,
        output_type=spec.output_type or str,
        tools=[
            *spec.tools,
            *(Tool(tool, requires_approval=True) for tool in spec.gated_tools),
            *([ask_user] if spec.asks else []),
            *(remote_tool(remote) for remote in spec.remotes),
        ],
        toolsets=[mcp_toolset(spec.mcp_command)] if spec.mcp_command else [],
    )


async def run_natively(agent, texts, decide=None):
    output_type = [agent.output_type, DeferredToolRequests]
    conversation, answers = None, []
    for text in texts:
        result = await agent.run(text, conversation=conversation, output_type=output_type)
        while isinstance(requests := result.output, DeferredToolRequests):
            assert decide is not None, f"Nothing should have paused: {requests}"
            approvals = {call.tool_call_id: decide for call in requests.approvals}
            result = await agent.run(
                conversation=result.conversation,
                deferred_tool_results=requests.build_results(approvals=approvals),
                output_type=output_type,
            )
        conversation = result.conversation
        answers.append(result.output)
    return answers


SMALLEST_AGENT = """
from pydantic_ai import Agent
agent = Agent("openai-chat:scripted", name="stock")
"""
