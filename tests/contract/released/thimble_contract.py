from typing import ClassVar

from openai import AsyncOpenAI
from thimble import Agent

from any2a.testing import AdapterContract


class TestThimble(AdapterContract):
    gaps: ClassVar = {
        "images": "Thimble takes only text.",
        "pdfs": "Thimble takes only text.",
        "structured_output": "Thimble answers only in text.",
        "questions": "Thimble pauses only for risky tools.",
        "remote_tool": "A Thimble tool cannot pause once it has begun.",
        "mcp": "Thimble has no MCP client.",
    }

    def build(self, spec):
        return Agent(
            client=AsyncOpenAI(base_url=spec.model_url, api_key="test", max_retries=0),
            model="scripted",
            name=spec.name,
            description=spec.description,
            instructions=spec.instructions,
            tools=spec.tools,
            risky_tools=spec.gated_tools,
        )
