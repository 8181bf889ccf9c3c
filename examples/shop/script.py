"""What stands in for a model when there is no key: it picks tools, and repeats their results."""

import json
import re

from any2a.testing import Call, ModelRequest

COLLEAGUES = {"stock": r"stock|have|many", "pricing": r"cost|price|much", "orders": r"order|buy"}


def respond(request: ModelRequest) -> str | list[Call]:
    if request.results:
        return " ".join(map(_text_of, request.results))

    skus = re.findall(r"[A-Z]+-[A-Z]+", "\n".join(request.texts("user")))
    quantities = re.findall(r"\d+", request.prompt)
    if not skus:
        return "Which product? Give its code, such as CHAISE-ERGO."
    sku, quantity = skus[-1], int(quantities[0]) if quantities else 1

    if "stock" in request.tools:
        return [
            Call(name, message=f"{quantity} of {sku}")
            for name, words in COLLEAGUES.items()
            if re.search(words, request.prompt, re.IGNORECASE)
        ] or "I can check stock, quote a price or place an order."
    [(tool, schema)] = request.tools.items()
    known = {"sku": sku, "quantity": quantity}
    return [Call(tool, **{name: known[name] for name in schema["properties"]})]


def _text_of(result: str) -> str:
    """ADK hands a tool's text to the model as `{"result": ...}`."""
    return json.loads(result).get("result", result) if result.startswith("{") else result
