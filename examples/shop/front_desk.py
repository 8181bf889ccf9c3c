"""The front desk, on Google ADK. Its tools are the other three agents."""

import os

from google.adk.agents import LlmAgent
from google.adk.integrations.openai import OpenAILlm

from any2a import RemoteAgent, to_a2a
from any2a.auth import Tokens
from any2a_adk import remote_tool

# Only the order agent needs to know the customer, so only it gets their token.
orders = RemoteAgent(os.environ["ORDERS_URL"], token=lambda turn: turn and turn.token)

agent = LlmAgent(
    model=OpenAILlm(model=os.getenv("OPENAI_MODEL", "gpt-5.4-mini")),
    name="front_desk",
    description="Helps customers with stock, prices and orders.",
    instruction="Ask your colleagues, giving them product codes, quantities and files. Be brief.",
    tools=[
        remote_tool(os.environ["STOCK_URL"]),
        remote_tool(os.environ["PRICING_URL"]),
        remote_tool(orders),
    ],
)

customers = Tokens({os.environ["CUSTOMER_TOKEN"]: "customer-17"})
app = to_a2a(agent, auth=customers, tool_files=["*/*"], usage=True)
