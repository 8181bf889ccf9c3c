"""One agent for any framework: it reasons, uses a tool, and needs approval to order."""

from any2a.testing import AgentSpec, Call, Think

ANSWER = "Three lamps are left."


class Shop:
    def __init__(self, model):
        self.model = model
        self.orders = []

        def check_stock(sku: str) -> str:
            """Look on the shelf."""
            return "shelf-7 holds 3"

        def place_order(sku: str) -> str:
            """Order from the supplier."""
            self.orders.append(sku)
            return "order-1"

        self.spec = AgentSpec(model_url=model.url, tools=[check_stock], gated_tools=[place_order])

    def will_answer(self):
        look = [Think("Check the shelf."), Call("check_stock", sku="LAMP")]
        self.model.play([look, [Think("It says three."), "Three lamps ", "are left."]])

    def will_order(self):
        self.orders.clear()
        self.model.play([Call("place_order", sku="LAMP"), "That is settled."])
