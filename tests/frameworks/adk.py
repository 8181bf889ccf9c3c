"""Test agents on Google ADK."""

from google.adk.agents import LlmAgent
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool, request_input
from google.genai import types
from openai import AsyncOpenAI

from any2a_adk import remote_tool


def model(url):
    return OpenAILlm(client=AsyncOpenAI(base_url=url, api_key="test", max_retries=0))


def build(spec):
    tools = [
        *spec.tools,
        *(FunctionTool(tool, require_confirmation=True) for tool in spec.gated_tools),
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
        output_schema=spec.output_type,
    )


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
