"""Strands agents, built from an `AgentSpec`."""

from functools import partial
from weakref import WeakKeyDictionary

from openai import AsyncOpenAI
from strands import Agent, ToolContext, tool
from strands.hooks import AfterModelCallEvent
from strands.models.openai import OpenAIModel
from strands.vended_interventions.hitl import HumanInTheLoop
from strands.vended_tools.handoff_to_user import handoff_to_user

from any2a_strands import remote_tool

GAPS = {"refusals": "OpenAIModel drops a response's refusal, and reports an ordinary end."}

_makers = WeakKeyDictionary()


def chat_model(url):
    return OpenAIModel(
        AsyncOpenAI(base_url=url, api_key="test", max_retries=0), model_id="scripted"
    )


def anthropic_model(url):
    from strands.models.anthropic import AnthropicModel

    client_args = {"base_url": url, "api_key": "test", "max_retries": 0}
    return AnthropicModel(client_args=client_args, model_id="claude-sonnet-4-6", max_tokens=4096)


def gating(*names):
    return HumanInTheLoop(allowed_tools=["*", *(f"!{name}" for name in names)])


def confirming(function):
    @tool(name=function.__name__, inputSchema=tool(function).tool_spec["inputSchema"], context=True)
    def confirm(tool_context: ToolContext):
        """Act after a yes."""
        if tool_context.interrupt("confirm", reason="Go ahead?"):
            return function(**tool_context.tool_use["input"])
        return "Not done."

    return confirm


def guarding(guard):
    def check(event: AfterModelCallEvent):
        for block in event.stop_response.message["content"] if event.stop_response else ():
            if "text" in block:
                block["text"] = guard(block["text"])

    return check


def mcp_client(command):
    # Slow to import, and few tests need it.
    from mcp import StdioServerParameters, stdio_client
    from strands.tools.mcp import MCPClient

    server = StdioServerParameters(command=command[0], args=list(command[1:]))
    return MCPClient(lambda: stdio_client(server), startup_timeout=60)


def build(spec, model=chat_model):
    gated = [each.__name__ for each in spec.gated_tools]
    make = partial(
        Agent,
        model(spec.model_url),
        name=spec.name,
        description=spec.description,
        system_prompt=spec.instructions,
        structured_output_model=spec.output_type,
        interventions=[gating(*gated)] if gated else [],
        hooks=[guarding(spec.guard)] if spec.guard else [],
        retry_strategy=None,
        tools=[
            *map(tool, [*spec.tools, *spec.gated_tools]),
            *map(confirming, spec.confirming_tools),
            *([handoff_to_user] if spec.asks else []),
            *map(remote_tool, spec.remotes),
            *(build(each, model).as_tool(preserve_context=True) for each in spec.sub_agents),
            *([mcp_client(spec.mcp_command)] if spec.mcp_command else []),
        ],
    )
    _makers[agent := make()] = make
    return agent


async def run_natively(agent, texts, decide=None):
    """An agent is one conversation, so this builds another like it."""
    agent, answers = _makers[agent](callback_handler=None), []
    for text in texts:
        result = await agent.invoke_async(text)
        while result.interrupts:
            assert decide is not None, f"Nothing should have paused: {result.interrupts}"
            responses = [{"interruptId": each.id, "response": decide} for each in result.interrupts]
            result = await agent.invoke_async([{"interruptResponse": each} for each in responses])
        answers.append(str(result).removesuffix("\n"))
    return answers


SMALLEST_AGENT = """
from strands import Agent
from strands.models.openai import OpenAIModel
agent = Agent(OpenAIModel(model_id="scripted"), name="stock")
"""
