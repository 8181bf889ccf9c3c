"""Reading format 1, which had a round's results in the history, and a list of pauses."""

import json
from typing import Any


def upgraded(state: bytes) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(state)
    if "pauses" not in fields:
        return fields
    messages, pauses = fields["history"]["messages"], fields["pauses"]
    results: list[dict[str, Any]] = []
    while messages and messages[-1]["role"] == "tool":
        results[:0] = messages.pop()["items"]
    calls = [item for last in messages[-1:] for item in last["items"] if "function_name" in item]
    records = []
    for place, call in enumerate(calls):
        record: dict[str, Any] = {"call": {"id": str(place), "name": call["name"]}}
        if pause := next((each for each in pauses if each["call"] == call), None):
            pauses.remove(pause)
            text = json.dumps(pause["inner"]) if "inner" in pause else pause["link"]
            shown = call.get("arguments") or {} if pause["kind"] == "approval" else None
            shown = json.loads(shown) if isinstance(shown, str) else shown
            records.append(
                record | {"status": pause["kind"], "id": pause["id"], "text": text, "shown": shown}
            )
        elif result := next(
            (each for each in results if each["id"] == call.get("id", "unknown")), None
        ):
            results.remove(result)
            records.append(record | {"status": "done", "text": result["result"]})
    return {"history": fields["history"], "gate": {"calls": records}}
