"""Tools that record what they were asked to do."""

from any2a.adapter import AuthRequired, current_turn

TOOL_NAMES = ("check_stock", "place_order", "balance")


class Shop:
    """Its tools are closures: frameworks treat plain functions better than bound methods."""

    def __init__(self) -> None:
        self.reset()

        def check_stock(sku: str) -> str:
            """Count the items on the shelf.

            Args:
                sku: The item's code.
            """
            self.checked.append(sku)
            self.last_checked_in = current_turn().task_id
            return f"41 of {sku} on the shelf"

        def place_order(sku: str, quantity: int) -> str:
            """Order items from the supplier."""
            self.orders.append((sku, quantity))
            return f"Ordered {quantity} of {sku}"

        def balance() -> str:
            """Look up the customer's account."""
            if not self.signed_in:
                raise AuthRequired("Sign in at the kiosk.")
            return "120 euros"

        self.balance = balance
        self.check_stock = check_stock
        self.place_order = place_order

    def reset(self) -> None:
        self.checked: list[str] = []
        self.orders: list[tuple[str, int]] = []
        self.signed_in = False
        self.last_checked_in = ""
        """The id of the task that last checked stock."""
