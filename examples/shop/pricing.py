"""The pricing agent, on LangGraph."""

import os

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from any2a import to_a2a

EUROS = {"CHAISE-ERGO": 249, "BUREAU-CHENE": 610, "LAMPE-LED": 39}


def quote(sku: str, quantity: int) -> str:
    """Price a quantity of a product, with 10% off from five."""
    if sku not in EUROS:
        return f"There is no {sku}. The products are {', '.join(EUROS)}."
    discount = 0.1 if quantity >= 5 else 0
    return f"{quantity} of {sku} cost EUR {EUROS[sku] * quantity * (1 - discount):.2f}."


agent = create_agent(
    # At any address but OpenAI's, it would not ask for a stream's token counts.
    ChatOpenAI(model=os.getenv("OPENAI_MODEL", "gpt-5.4-mini"), stream_usage=True),
    name="pricing",
    system_prompt="Answer from your tool, in one sentence.",
    tools=[quote],
)

# A graph has no description of its own.
app = to_a2a(agent, description="Quotes prices, with discounts.", usage=True)
