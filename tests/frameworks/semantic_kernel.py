"""Semantic Kernel agents, built from an `AgentSpec`."""

from openai import AsyncAzureOpenAI, AsyncOpenAI
from semantic_kernel.agents import ChatCompletionAgent, ChatHistoryAgentThread
from semantic_kernel.connectors.ai.open_ai import AzureChatCompletion, OpenAIChatCompletion
from semantic_kernel.functions import KernelArguments, KernelPlugin, kernel_function

from any2a import Question
from any2a_semantic_kernel import SemanticKernelAdapter, remote_tool, requires_approval

GAPS = {
    "pdfs": "Semantic Kernel sends them as parts that chat models refuse.",
    "confirming_tools": "A function cannot pause in its own body.",
}
PAUSES_NATIVELY = False


def ask_user(question: str) -> Question:
    """Ask the user a question."""
    return Question(question)


def chat_service(url):
    client = AsyncOpenAI(base_url=url, api_key="test", max_retries=0)
    return OpenAIChatCompletion(ai_model_id="scripted", async_client=client)


def azure(url):
    client = AsyncAzureOpenAI(
        azure_endpoint=url.removesuffix("/v1"),
        api_key="test",
        api_version="2024-10-21",
        max_retries=0,
    )
    return AzureChatCompletion(deployment_name="scripted", async_client=client)


def gemini(url):
    from google import genai
    from google.genai import types
    from semantic_kernel.connectors.ai.google import GoogleAIChatCompletion

    options = types.HttpOptions(base_url=url, retry_options=types.HttpRetryOptions(attempts=1))
    client = genai.Client(vertexai=False, api_key="test", http_options=options)
    return GoogleAIChatCompletion(gemini_model_id="gemini-3-flash", api_key="test", client=client)


def anthropic(url):
    from anthropic import AsyncAnthropic
    from semantic_kernel.connectors.ai.anthropic import AnthropicChatCompletion

    client = AsyncAnthropic(base_url=url, api_key="test", max_retries=0)
    return AnthropicChatCompletion("claude-sonnet-4-6", api_key="test", async_client=client)


def build(spec, service=chat_service):
    mcp_plugins = []
    if spec.mcp_command:
        from semantic_kernel.connectors.mcp import MCPStdioPlugin

        command, *args = spec.mcp_command
        mcp_plugins.append(MCPStdioPlugin("mcp", command, args=args))
    agent = _agent(spec, service, mcp_plugins)
    return SemanticKernelAdapter(agent, mcp_plugins=mcp_plugins) if mcp_plugins else agent


def _agent(spec, make_service, mcp_plugins=()):
    functions = [kernel_function(tool) for tool in spec.tools]
    functions += [requires_approval(kernel_function(tool)) for tool in spec.gated_tools]
    if spec.asks:
        functions.append(kernel_function(ask_user))
    plugins = [remote_tool(remote) for remote in spec.remotes]
    if functions:
        plugins.append(KernelPlugin(name="tools", functions=functions))
    plugins += [_agent(each, make_service) for each in spec.sub_agents]
    service = make_service(spec.model_url)
    return (_guarded(spec.guard) if spec.guard else ChatCompletionAgent)(
        name=spec.name,
        description=spec.description,
        instructions=spec.instructions,
        service=service,
        plugins=[*plugins, *mcp_plugins],
        arguments=spec.output_type and KernelArguments(_settings(service, spec.output_type)),
    )


def _settings(service, output_type):
    settings = service.get_prompt_execution_settings_class()
    if "response_schema" in settings.model_fields:
        return settings(response_mime_type="application/json", response_schema=output_type)
    return settings(response_format=output_type)


def _guarded(guard):
    """No filter sees an agent's answer, so a guard is a subclass."""

    class Guarded(ChatCompletionAgent):
        async def get_response(self, *args, **kwargs):
            response = await super().get_response(*args, **kwargs)
            response.message.content = guard(response.message.content)
            return response

    return Guarded


async def run_natively(agent, texts, decide=None):
    """`decide` has nothing to answer: Semantic Kernel never pauses, so approvals are denied."""
    thread = ChatHistoryAgentThread()
    return [str(await agent.get_response(text, thread=thread)) for text in texts]


SMALLEST_AGENT = """
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
agent = ChatCompletionAgent(name="stock", service=OpenAIChatCompletion(ai_model_id="scripted"))
"""
