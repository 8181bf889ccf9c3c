"""What stands in for a model when there is no key: it picks tools, and repeats their results."""

import json
import re

from any2a.testing import Call, ModelRequest

COLLEAGUES = {"stock": r"stock|have|many", "pricing": r"cost|price|much", "orders": r"order|buy"}


def respond(request: ModelRequest) -> str | list[Call]:
    results = " ".join(map(_text_of, request.results))
    if rows := re.fullmatch(r"(\d+ of \S+\s*)+", results):
        return [_order(*row) for row in re.findall(r"(\d+) of (\S+)", rows[0])]
    if results:
        return results

    at_the_desk = "stock" in request.tools
    if sheets := re.findall(r"File '(.+\.xlsx)'", request.prompt):
        if at_the_desk:
            return [Call("orders", message="Order what this lists.", files=sheets)]
        return [Call("read_sheet", file_name=sheets[0])]

    skus = re.findall(r"[A-Z]+-[A-Z]+", "\n".join(request.texts("user")))
    quantities = re.findall(r"\d+", request.prompt)
    if not skus:
        return "Which product? Give its code, such as CHAISE-ERGO."
    sku, quantity = skus[-1], int(quantities[0]) if quantities else 1

    if at_the_desk:
        return [
            Call(name, message=f"{quantity} of {sku}")
            for name, words in COLLEAGUES.items()
            if re.search(words, request.prompt, re.IGNORECASE)
        ] or "I can check stock, quote a price or place an order."
    if "check_stock" in request.tools:
        return [Call("check_stock", sku=sku)]
    if "quote" in request.tools:
        return [Call("quote", sku=sku, quantity=quantity)]
    return [_order(quantity, sku)]


def _order(quantity: int | str, sku: str) -> Call:
    return Call("place_order", sku=sku, quantity=int(quantity))


def _text_of(result: str) -> str:
    """ADK hands a tool's text to the model as `{"result": ...}`. Files follow a blank line."""
    text = json.loads(result).get("result", result) if result.startswith("{") else result
    return text.partition("\n\n")[0]
