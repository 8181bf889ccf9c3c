"""Tools that record what they were asked to do."""

from any2a.adapter import AuthRequired, File, current_turn

TOOL_NAMES = ("check_stock", "place_order", "balance", "book_file")
RECEIPT = b"\0\xffThe receipt's own bytes"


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
            self.tokens[sku] = current_turn().token
            return f"41 of {sku} on the shelf"

        def place_order(sku: str, quantity: int) -> str:
            """Order items from the supplier."""
            self.orders.append((sku, quantity))
            self.tokens[sku] = current_turn().token
            return f"Ordered {quantity} of {sku}"

        def balance() -> str:
            """Look up the customer's account."""
            if not self.signed_in:
                raise AuthRequired("Sign in at the kiosk.")
            return "120 euros"

        def book_file(name: str) -> str:
            """Enter a file in the books, and make a receipt."""
            turn = current_turn()
            self.booked.append(turn.file_sync(name))
            turn.attach(File(f"receipt-{len(self.booked)}.bin", RECEIPT))
            return f"Booked {name}"

        self.balance = balance
        self.book_file = book_file
        self.check_stock = check_stock
        self.place_order = place_order

    def reset(self) -> None:
        self.checked: list[str] = []
        self.orders: list[tuple[str, int]] = []
        self.booked: list[File] = []
        self.tokens: dict[str, str | None] = {}
        """By item, the caller's token when it was last checked or ordered."""
        self.signed_in = False
        self.last_checked_in = ""
        """The id of the task that last checked stock."""
