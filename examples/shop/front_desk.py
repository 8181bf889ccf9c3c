"""The front desk, on Google ADK. Its tools are the other three agents."""

import os

from google.adk.agents import LlmAgent
from google.adk.integrations.openai import OpenAILlm

from any2a_adk import remote_tool

agent = LlmAgent(
    model=OpenAILlm(model=os.getenv("OPENAI_MODEL", "gpt-5.4-mini")),
    name="front_desk",
    description="Helps customers with stock, prices and orders.",
    instruction="Ask your colleagues, giving them the product code and quantity. Be brief.",
    tools=[
        remote_tool(os.environ["STOCK_URL"]),
        remote_tool(os.environ["PRICING_URL"]),
        remote_tool(os.environ["ORDERS_URL"]),
    ],
)
