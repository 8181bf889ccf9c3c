"""The order agent, on Semantic Kernel. It orders only once a person approves."""

import io
import os

from openpyxl import load_workbook
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
from semantic_kernel.functions import kernel_function

from any2a import File, current_turn, to_a2a
from any2a.auth import Tokens
from any2a_semantic_kernel import requires_approval


class OrderBook:
    def __init__(self) -> None:
        self.orders: list[tuple[str, int]] = []

    @kernel_function
    async def read_sheet(self, file_name: str) -> str:
        """List the products and quantities in a customer's spreadsheet."""
        turn = current_turn()
        sheet = load_workbook(io.BytesIO((await turn.file(file_name)).content)).active
        rows = list(sheet.iter_rows(min_row=2, max_col=2, values_only=True))
        turn.progress(f"Rows in {file_name}: {len(rows)}")
        return "\n".join(f"{quantity} of {sku}" for sku, quantity in rows)

    @requires_approval
    @kernel_function
    def place_order(self, sku: str, quantity: int) -> str:
        """Order a quantity of a product, and send the customer a receipt."""
        turn = current_turn()
        self.orders.append((sku, quantity))
        number = len(self.orders)
        receipt = f"Order {number} for {turn.caller}: {quantity} of {sku}\n"
        turn.attach(File(f"receipt-{number}.txt", receipt.encode()))
        return f"Order {number} is placed: {quantity} of {sku}."


agent = ChatCompletionAgent(
    service=OpenAIChatCompletion(ai_model_id=os.getenv("OPENAI_MODEL", "gpt-5.4-mini")),
    name="orders",
    description="Places orders, also from a spreadsheet.",
    instructions="Call your tools at once, without asking to confirm. Answer in one sentence.",
    plugins=[OrderBook()],
)

customers = Tokens({os.environ["CUSTOMER_TOKEN"]: "customer-17"})
app = to_a2a(agent, auth=customers, tool_files=["*/*"], usage=True)
