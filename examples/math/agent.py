"""An agent with one local tool, `add`, and one from an MCP server, `minus`."""

import os
import sys
from pathlib import Path

from google.adk.agents import LlmAgent
from google.adk.integrations.openai import OpenAILlm
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from mcp import StdioServerParameters


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


minus_server = StdioServerParameters(
    command=sys.executable, args=[str(Path(__file__).with_name("minus_server.py"))]
)

agent = LlmAgent(
    model=OpenAILlm(model=os.getenv("OPENAI_MODEL", "gpt-5.4-mini")),
    name="math",
    description="Adds and subtracts.",
    instruction="Use your tools for every step.",
    tools=[
        add,
        McpToolset(connection_params=StdioConnectionParams(server_params=minus_server, timeout=60)),
    ],
)
