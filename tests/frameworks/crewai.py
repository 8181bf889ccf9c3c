"""CrewAI agents, built from an `AgentSpec`."""

from crewai import LLM, Agent
from crewai.mcp import MCPServerStdio
from crewai.tools import tool

from any2a import Question
from any2a_crewai import CrewAIAdapter, remote_tool, requires_approval

ENVIRONMENT = "crewai"
GAPS = {
    "confirming_tools": "A tool cannot pause in its own body.",
    "refusals": "The model class drops the refusal field.",
    "sub_agents": "An agent cannot be a tool. In a crew it can be a coworker.",
}
PAUSES_NATIVELY = False
REMEMBERS_NATIVELY = False


def ask_user(question: str) -> Question:
    """Ask the user a question."""
    return Question(question)


def chat_model(url):
    options = {"api_key": "test", "max_retries": 0, "context_window_size": 1_000_000}
    return LLM(model="openai/scripted", base_url=url, **options)


def build(spec):
    functions = [*spec.tools, *map(requires_approval, spec.gated_tools), *[ask_user] * spec.asks]
    command, *args = spec.mcp_command or [None]
    agent = Agent(
        role=spec.name,
        goal=spec.instructions,
        backstory="You work in a shop.",
        llm=chat_model(spec.model_url),
        tools=[*map(_tool, functions), *map(remote_tool, spec.remotes)],
        mcps=command and [MCPServerStdio(command=command, args=args)],
        guardrail=spec.guard and (lambda output: (True, spec.guard(output.raw))),
    )
    return CrewAIAdapter(agent, description=spec.description, response_format=spec.output_type)


def _tool(function):
    function.__doc__ = function.__doc__ or "CrewAI wants a docstring."
    return tool(function)


async def run_natively(adapter, texts, decide=None):
    """`decide` has nothing to answer: an agent never pauses, so approvals are denied."""
    agent, messages, answers = adapter._agent, [], []
    for text in texts:
        messages.append({"role": "user", "content": text})
        # A shared agent fails when two runs overlap.
        answers.append((await agent.copy().kickoff_async(messages)).raw)
        messages.append({"role": "assistant", "content": answers[-1]})
    return answers


SMALLEST_AGENT = """
from crewai import Agent
agent = Agent(role="stock", goal="Count.", backstory="A clerk.", llm="openai/gpt-5.4-mini")
"""
