"""BeeAI agents, built from an `AgentSpec`."""

from contextlib import asynccontextmanager
from copy import copy
from functools import wraps

from beeai_framework.adapters.openai import OpenAIChatModel
from beeai_framework.agents.requirement import RequirementAgent
from beeai_framework.agents.requirement.requirements.ask_permission import AskPermissionRequirement
from beeai_framework.backend import AssistantMessage
from beeai_framework.emitter.utils import create_internal_event_matcher
from beeai_framework.memory import UnconstrainedMemory
from beeai_framework.tools import tool
from beeai_framework.tools.handoff import HandoffTool
from beeai_framework.utils.io import io_confirm, io_read

from any2a import Factory
from any2a_beeai import BeeAIAdapter, remote_tool

GAPS = {"refusals": "The model class drops the refusal field."}
PAUSES_NATIVELY = False


async def ask_user(question: str) -> str:
    """Ask the user a question."""
    return await io_read(question)


def chat_model(url, **options):
    options = {"allow_parallel_tool_calls": True, "settings": {"max_retries": 0}} | options
    model = OpenAIChatModel("gpt-5.4-mini", base_url=url, api_key="test", **options)
    model.emitter.on("start", lambda event, _: setattr(event.input, "max_retries", 0))
    return model


def build(spec):
    if spec.mcp_command:
        return Factory(asynccontextmanager(lambda: _with_mcp(spec)))
    if spec.output_type:
        options = {"expected_output": spec.output_type}
        return BeeAIAdapter(_agent(spec), run_options=lambda turn: options)
    return _agent(spec)


async def _with_mcp(spec):
    from beeai_framework.tools.mcp import MCPTool
    from mcp import ClientSession, StdioServerParameters, stdio_client

    command, *args = spec.mcp_command
    server = StdioServerParameters(command=command, args=args)
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        yield _agent(spec, await MCPTool.from_session(session))


def _agent(spec, more_tools=()):
    gated = list(map(_tool, spec.gated_tools))
    functions = [*spec.tools, *map(_confirming, spec.confirming_tools), *[ask_user] * spec.asks]
    tools = [*map(_tool, functions), *gated, *map(remote_tool, spec.remotes), *more_tools]
    return RequirementAgent(
        llm=chat_model(spec.model_url),
        name=spec.name,
        description=spec.description,
        instructions=spec.instructions,
        tools=[*tools, *(HandoffTool(_agent(each)) for each in spec.sub_agents)],
        requirements=[AskPermissionRequirement(gated)] if gated else [],
        middlewares=[_as_middleware(spec.guard)] if spec.guard else [],
        # A scripted model answers in plain text, and may repeat a call.
        final_answer_as_tool=False,
        tool_call_checker=False,
    )


def _tool(function):
    return tool(function, description=function.__doc__ or "BeeAI wants a description.")


def _confirming(function):
    @wraps(function)
    async def confirming(**arguments):
        return function(**arguments) if await io_confirm("Go ahead?") else "Declined."

    return confirming


def _as_middleware(guard):
    def check(event, _):
        event.output.output = [AssistantMessage(guard(event.output.last_message.text))]

    return lambda run: run.emitter.on(create_internal_event_matcher("success", run.instance), check)


async def run_natively(agent, texts, decide=None):
    """`decide` has nothing to answer: outside a server, a remote approval is denied."""
    own = copy(agent)
    vars(own)["emitter"], own.memory = agent.emitter, UnconstrainedMemory()
    return [(await own.run(text)).last_message.text for text in texts]


SMALLEST_AGENT = """
from beeai_framework.adapters.openai import OpenAIChatModel
from beeai_framework.agents.lite import LiteAgent
agent = LiteAgent(llm=OpenAIChatModel("gpt-5.4-mini"), name="stock")
"""
