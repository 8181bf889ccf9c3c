"""Test agents on Google ADK."""

import inspect
import os
from functools import wraps

from google import genai
from google.adk.agents import LlmAgent
from google.adk.integrations.openai import OpenAILlm, OpenAIResponsesLlm
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool, ToolContext, request_input
from google.genai import types
from openai import AsyncOpenAI

from any2a_adk import remote_tool

GAPS = {
    "pdfs": "OpenAILlm sends every file as an image.",
    "refusals": "ADK drops a chat completion's `refusal`, so the response reads as an empty one.",
}


def model(url):
    return OpenAILlm(client=AsyncOpenAI(base_url=url, api_key="test", max_retries=0))


def responses(url):
    return OpenAIResponsesLlm(client=AsyncOpenAI(base_url=url, api_key="test", max_retries=0))


def gemini(url):
    options = types.HttpOptions(base_url=url, retry_options=types.HttpRetryOptions(attempts=1))
    client = genai.Client(vertexai=False, api_key="test", http_options=options)
    return Gemini(model="gemini-3-flash", client=client)


def anthropic(url):
    from anthropic import AsyncAnthropic
    from google.adk.models.anthropic_llm import AnthropicLlm

    client = AsyncAnthropic(base_url=url, api_key="test", max_retries=0)
    return AnthropicLlm(model="claude-sonnet-4-6", client=client)


def litellm(url):
    # Or it downloads its table of prices on import.
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    from google.adk.models.lite_llm import LiteLlm

    return LiteLlm("openai/gpt-4.1", api_base=url, api_key="test", max_retries=0)


def build(spec, model=model, **options):
    tools = [
        *spec.tools,
        *(FunctionTool(tool, require_confirmation=True) for tool in spec.gated_tools),
        *map(confirming, spec.confirming_tools),
        *map(remote_tool, spec.remotes),
    ]
    if spec.asks:
        tools.append(request_input)
    if spec.mcp_command:
        tools.append(mcp_toolset(*spec.mcp_command))
    return LlmAgent(
        name=spec.name,
        description=spec.description,
        instruction=spec.instructions,
        model=model(spec.model_url),
        tools=tools,
        sub_agents=[build(each, model, mode="single_turn") for each in spec.sub_agents],
        output_schema=spec.output_type,
        after_model_callback=spec.guard and as_callback(spec.guard),
        **options,
    )


def as_callback(guard):
    def after_model(callback_context, llm_response):
        for part in (llm_response.content and llm_response.content.parts) or ():
            part.text = part.text and guard(part.text)

    return after_model


def confirming(function):
    @wraps(function)
    def tool(tool_context, **arguments):
        if tool_context.tool_confirmation:
            return function(**arguments)
        tool_context.request_confirmation(hint="Go ahead?")
        return {"status": "waiting"}

    signature = inspect.signature(function)
    context = inspect.Parameter(
        "tool_context", inspect.Parameter.KEYWORD_ONLY, annotation=ToolContext
    )
    tool.__signature__ = signature.replace(parameters=[*signature.parameters.values(), context])
    del tool.__wrapped__
    return tool


def mcp_toolset(command, *args):
    from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
    from mcp import StdioServerParameters

    server = StdioServerParameters(command=command, args=list(args))
    return McpToolset(connection_params=StdioConnectionParams(server_params=server, timeout=60))


async def run_natively(agent, texts, decide=None):
    async with InMemoryRunner(agent) as runner:
        return await converse(runner, texts, decide)


async def converse(runner, texts, decide=None):
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="ann")
    answers = []
    for text in texts:
        parts, answer = [types.Part(text=text)], ""
        while parts:
            message, parts = types.UserContent(parts), []
            async for event in runner.run_async(
                user_id="ann", session_id=session.id, new_message=message
            ):
                for call in event.get_function_calls():
                    if call.id in (event.long_running_tool_ids or ()):
                        assert decide is not None, f"The agent paused for {call.args}"
                        response = {"id": call.id, "name": call.name}
                        response["response"] = {"confirmed": decide}
                        parts.append(types.Part(function_response=response))
                if event.content and event.content.parts:
                    answer = "".join(part.text or "" for part in event.content.parts) or answer
        answers.append(answer)
    return answers


SMALLEST_AGENT = """
from google.adk.agents import LlmAgent
from google.adk.integrations.openai import OpenAILlm
agent = LlmAgent(name="stock", model=OpenAILlm(model="scripted"))
"""
