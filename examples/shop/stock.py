"""The stock agent, on Pydantic AI."""

import os

from pydantic_ai import Agent

from any2a import to_a2a

SHELVES = {"CHAISE-ERGO": 14, "BUREAU-CHENE": 3, "LAMPE-LED": 0}


def check_stock(sku: str) -> str:
    """Tell how many of a product are in stock."""
    if sku not in SHELVES:
        return f"There is no {sku}. The products are {', '.join(SHELVES)}."
    return f"{SHELVES[sku]} of {sku} are in stock."


agent = Agent(
    f"openai-chat:{os.getenv('OPENAI_MODEL', 'gpt-5.4-mini')}",
    name="stock",
    description="Knows what is on the shelves.",
    instructions="Answer from your tool, in one sentence.",
    tools=[check_stock],
)

app = to_a2a(agent, usage=True)
