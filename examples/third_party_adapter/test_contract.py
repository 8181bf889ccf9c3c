from typing import ClassVar

from any2a_thimble import remote_tool
from openai import AsyncOpenAI
from thimble import Agent, Tool

from any2a.adapter import Question, requires_approval
from any2a.testing import AdapterContract


def ask_user(question: str) -> Question:
    """Ask the user a question."""
    return Question(question)


class TestThimble(AdapterContract):
    edition = 2
    gaps: ClassVar = {
        "images": "Thimble takes only text.",
        "pdfs": "Thimble takes only text.",
        "structured_output": "Thimble answers only in text.",
        "guard": "Thimble has no output guards.",
        "confirming_tools": "A Thimble tool has no way of its own to pause.",
        "sub_agents": "Thimble has no sub-agents.",
        "mcp": "Thimble has no MCP client.",
    }

    def build(self, spec):
        functions = [
            *spec.tools,
            *map(requires_approval, spec.gated_tools),
            *([ask_user] if spec.asks else []),
        ]
        return Agent(
            client=AsyncOpenAI(base_url=spec.model_url, api_key="test", max_retries=0),
            model="scripted",
            name=spec.name,
            description=spec.description,
            instructions=spec.instructions,
            tools=[*map(Tool.of, functions), *map(remote_tool, spec.remotes)],
        )
