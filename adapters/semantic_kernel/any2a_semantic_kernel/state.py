"""A conversation as it is stored between turns."""

import json
from typing import Any, Self

from semantic_kernel.contents import ChatMessageContent

from any2a.adapter import ChatHistory, GateState
from any2a_semantic_kernel.content import as_stored


class Conversation(ChatHistory):
    @classmethod
    def load(cls, state: bytes | None) -> Self:
        if state and state.startswith(b'{"history"'):
            return cls._from_format_1(**json.loads(state))
        return super().load(state)

    def keep_edits(self, lent: list[ChatMessageContent]) -> None:
        """Store what was changed in place. Open calls stay as the gate knows them."""
        for place, message in enumerate(lent[: len(self.messages) - bool(self.open_calls())]):
            self.messages[place] = as_stored(message)

    @classmethod
    def _from_format_1(cls, history: Any, pauses: list[Any]) -> Self:
        """That had Semantic Kernel's messages, with an open round's results, and its pauses."""
        messages, results, records = history["messages"], list[Any](), list[Any]()
        # Any further item of such a message is a copy, which Gemini's connector merged in.
        while messages and messages[-1]["role"] == "tool":
            results.insert(0, messages.pop()["items"][0])
        self = cls(messages=[as_stored(ChatMessageContent(**each)) for each in messages])
        items = (i for last in messages[-1:] for i in last["items"] if "function_name" in i)
        for call, item in zip(self.open_calls(), items, strict=False):
            if pause := next((each for each in pauses if each["call"] == item), None):
                pauses.remove(pause)
                text = json.dumps(pause["inner"]) if "inner" in pause else pause["link"]
                record = {"call": call, "status": pause["kind"], "id": pause["id"], "text": text}
                shown = call.arguments if pause["kind"] == "approval" else None
                records.append(record | {"shown": shown})
            elif result := next((r for r in results if r["id"] == item.get("id", "unknown")), None):
                results.remove(result)
                records.append({"call": call, "status": "done", "text": str(result.get("result"))})
        self.gate = GateState(calls=records)
        return self
