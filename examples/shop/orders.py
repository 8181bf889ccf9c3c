"""The order agent, on Semantic Kernel. Its tool runs only once a person approves."""

import os

from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
from semantic_kernel.functions import kernel_function

from any2a_semantic_kernel import requires_approval


class OrderBook:
    def __init__(self) -> None:
        self.orders: list[tuple[str, int]] = []

    @requires_approval
    @kernel_function
    def place_order(self, sku: str, quantity: int) -> str:
        """Order a quantity of a product."""
        print(f"place_order({sku!r}, {quantity})")
        self.orders.append((sku, quantity))
        return f"Order {len(self.orders)} is placed: {quantity} of {sku}."


agent = ChatCompletionAgent(
    service=OpenAIChatCompletion(ai_model_id=os.getenv("OPENAI_MODEL", "gpt-5.4-mini")),
    name="orders",
    description="Places orders.",
    instructions="Call your tool at once, without asking to confirm. Answer in one sentence.",
    plugins=[OrderBook()],
)
