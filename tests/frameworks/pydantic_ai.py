"""Pydantic AI agents, built and run as their own users would."""

from pydantic_ai import (
    Agent,
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    RunContext,
    Tool,
    UsageLimits,
)
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from any2a_pydantic_ai import remote_tool

GAPS = {"sub_agent_approvals": "An agent that a tool runs is a separate run, which cannot pause."}


def openai_provider(url):
    provider = OpenAIProvider(base_url=url, api_key="test")
    provider.client.max_retries = 0
    return provider


def chat_model(url):
    return OpenAIChatModel("scripted", provider=openai_provider(url))


def responses_model(url):
    return OpenAIResponsesModel("gpt-5.4-mini", provider=openai_provider(url))


def anthropic_model(url):
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    provider = AnthropicProvider(base_url=url, api_key="test")
    provider.client.max_retries = 0
    return AnthropicModel("claude-sonnet-4-6", provider=provider)


def gemini_model(url):
    from google.genai.types import HttpRetryOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    once = HttpRetryOptions(attempts=1)
    provider = GoogleProvider(base_url=url, api_key="test", retry_options=once)
    return GoogleModel("gemini-3-flash-preview", provider=provider)


def mcp_toolset(command):
    # Slow to import, and few tests need it.
    from fastmcp.client.transports import StdioTransport
    from pydantic_ai.mcp import MCPToolset

    return MCPToolset(StdioTransport(command[0], list(command[1:])), init_timeout=60)


def ask_user(question: str) -> str:
    """Ask the user a question."""
    raise CallDeferred(kind="question")


def confirming(function):
    def confirm(ctx: RunContext, **arguments):
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        return function(**arguments)

    plain = Tool(function)
    schema = plain.function_schema.json_schema
    return Tool.from_schema(confirm, plain.name, plain.description, schema, takes_ctx=True)


def delegating(agent):
    async def delegate(ctx: RunContext, request: str) -> str:
        return (await agent.run(request, usage=ctx.usage)).output

    return Tool(delegate, name=agent.name, description=agent.description)


def build(spec, model=chat_model):
    agent = Agent(
        model(spec.model_url),
        name=spec.name,
        description=spec.description,
        instructions=spec.instructions,
        output_type=spec.output_type or str,
        tools=[
            *spec.tools,
            *(Tool(tool, requires_approval=True) for tool in spec.gated_tools),
            *map(confirming, spec.confirming_tools),
            *([ask_user] if spec.asks else []),
            *(remote_tool(remote) for remote in spec.remotes),
            *(delegating(build(sub_agent, model)) for sub_agent in spec.sub_agents),
        ],
        toolsets=[mcp_toolset(spec.mcp_command)] if spec.mcp_command else [],
    )
    if spec.guard:
        agent.output_validator(spec.guard)
    return agent


async def run_natively(agent, texts, decide=None):
    output_type = [agent.output_type, DeferredToolRequests]
    conversation, answers = None, []
    for text in texts:
        result = await agent.run(
            text,
            conversation=conversation,
            output_type=output_type,
            usage_limits=UsageLimits(request_limit=None),  # It counts over the whole conversation.
        )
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
