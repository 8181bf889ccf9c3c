"""Agents of the OpenAI Agents SDK, built from an `AgentSpec`."""

from agents import (
    Agent,
    GuardrailFunctionOutput,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    Runner,
    function_tool,
    output_guardrail,
)
from agents.mcp import MCPServerStdio
from openai import AsyncOpenAI

from any2a import Question
from any2a_openai_agents import remote_tool

GAPS = {
    "confirming_tools": "A tool cannot pause in its own body.",
    "cut_offs": "On chat completions the SDK drops the finish reason of a response with text.",
    "filters": "On chat completions the SDK drops the finish reason of a response with text.",
}
PAUSES_NATIVELY = False


def ask_user(question: str) -> Question:
    """Ask the user a question."""
    return Question(question)


def chat_model(url):
    client = AsyncOpenAI(base_url=url, api_key="test", max_retries=0)
    return OpenAIChatCompletionsModel("scripted", client)


def responses_model(url):
    client = AsyncOpenAI(base_url=url, api_key="test", max_retries=0)
    return OpenAIResponsesModel("gpt-5.4-mini", client)


def blocking(guard):
    @output_guardrail
    def check(context, agent, text):
        return GuardrailFunctionOutput(None, tripwire_triggered=guard(text) != text)

    return check


def mcp_server(command, **options):
    parameters = {"command": command[0], "args": list(command[1:])}
    return MCPServerStdio(parameters, client_session_timeout_seconds=60, **options)


def build(spec, model=chat_model):
    """A sub-agent gets no session: outside a `Factory`, the adapter refuses one."""
    return Agent(
        name=spec.name,
        handoff_description=spec.description,
        instructions=spec.instructions,
        model=model(spec.model_url),
        output_type=spec.output_type,
        output_guardrails=[blocking(spec.guard)] if spec.guard else [],
        mcp_servers=[mcp_server(spec.mcp_command)] if spec.mcp_command else [],
        tools=[
            *map(function_tool, spec.tools),
            *(function_tool(tool, needs_approval=True) for tool in spec.gated_tools),
            *([function_tool(ask_user)] if spec.asks else []),
            *map(remote_tool, spec.remotes),
            *(build(sub, model).as_tool(sub.name, sub.description) for sub in spec.sub_agents),
        ],
    )


async def run_natively(agent, texts, decide=None):
    """`decide` has nothing to answer: a running tool cannot pause, so approvals are denied."""
    items, answers = [], []
    for text in texts:
        result = await Runner.run(agent, [*items, {"role": "user", "content": text}])
        items = result.to_input_list()
        answers.append(result.final_output)
    return answers


SMALLEST_AGENT = """
from agents import Agent
agent = Agent(name="stock")
"""
