"""Semantic Kernel agents, built from an `AgentSpec`."""

from openai import AsyncOpenAI
from semantic_kernel.agents import ChatCompletionAgent, ChatHistoryAgentThread
from semantic_kernel.connectors.ai.open_ai import (
    OpenAIChatCompletion,
    OpenAIChatPromptExecutionSettings,
)
from semantic_kernel.connectors.mcp import MCPStdioPlugin
from semantic_kernel.functions import KernelArguments, KernelPlugin, kernel_function

from any2a import Question
from any2a_semantic_kernel import SemanticKernelAdapter, remote_tool, requires_approval


def ask_user(question: str) -> Question:
    """Ask the user a question."""
    return Question(question)


def chat_service(model_url):
    client = AsyncOpenAI(base_url=model_url, api_key="test", max_retries=0)
    return OpenAIChatCompletion(ai_model_id="scripted", async_client=client)


def build(spec):
    functions = [kernel_function(tool) for tool in spec.tools]
    functions += [requires_approval(kernel_function(tool)) for tool in spec.gated_tools]
    if spec.asks:
        functions.append(kernel_function(ask_user))
    plugins = [remote_tool(remote) for remote in spec.remotes]
    if functions:
        plugins.append(KernelPlugin(name="tools", functions=functions))
    if spec.mcp_command:
        command, *args = spec.mcp_command
        plugins.append(mcp := MCPStdioPlugin("mcp", command, args=args))
    settings = OpenAIChatPromptExecutionSettings(response_format=spec.output_type)
    agent = ChatCompletionAgent(
        name=spec.name,
        description=spec.description,
        instructions=spec.instructions,
        service=chat_service(spec.model_url),
        plugins=plugins,
        arguments=KernelArguments(settings) if spec.output_type else None,
    )
    return SemanticKernelAdapter(agent, mcp_plugins=[mcp]) if spec.mcp_command else agent


async def run_natively(agent, texts, decide=None):
    """`decide` has nothing to answer: Semantic Kernel never pauses, so approvals are denied."""
    thread = ChatHistoryAgentThread()
    return [str(await agent.get_response(text, thread=thread)) for text in texts]


SMALLEST_AGENT = """
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
agent = ChatCompletionAgent(name="stock", service=OpenAIChatCompletion(ai_model_id="scripted"))
"""
