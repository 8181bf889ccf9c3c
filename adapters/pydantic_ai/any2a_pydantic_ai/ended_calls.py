"""How the calls of the model's latest response have ended, for a durable turn's next process.

Pydantic AI adds a round's results to its messages only once the whole round is over. So the next
process runs the round again, and each call that had ended gets its outcome from here.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_ai import (
    ApprovalRequired,
    CallDeferred,
    ModelRetry,
    ToolFailed,
    ToolReturn,
    ToolReturnPart,
)
from pydantic_core import to_jsonable_python

from any2a.adapter import ToolCall

NOT_FATAL = (ApprovalRequired, CallDeferred, ModelRetry, ToolFailed, ValidationError)
"""What a call can raise without ending the run."""


@dataclass(frozen=True)
class EndedCalls:
    records: dict[str, Any]
    """JSON by call id. This is a stored format."""

    def add_result(self, call_id: str, result: ToolReturn[Any]) -> None:
        [fields] = _results().dump_python([result], mode="json", fallback=repr)
        self.records[call_id] = {"result": fields}

    def add_error(self, call_id: str, error: Exception) -> None:
        record: dict[str, Any]
        match error:
            case ApprovalRequired():
                record = {"approval": error.metadata}
            case CallDeferred():
                record = {"deferred": error.metadata, "kind": error.kind}
            case ToolFailed():
                record = {"failed": error.message}
            case _:
                record = {"retry": str(error)}
        self.records[call_id] = to_jsonable_python(record, fallback=repr, bytes_mode="base64")

    def replay(self, call_id: str) -> ToolReturn[Any]:
        """Return or raise what the call did."""
        match self.records[call_id]:
            case {"approval": metadata}:
                raise ApprovalRequired(metadata)
            case {"deferred": metadata, "kind": kind}:
                raise CallDeferred(metadata, kind=kind)
            case {"failed": message}:
                raise ToolFailed(message)
            case {"retry": message}:
                raise ModelRetry(message)
        return _results().validate_python([self.records[call_id]["result"]])[0]

    def result_of(self, call: ToolCall) -> ToolReturnPart | None:
        if "result" not in self.records.get(call.id, ()):
            return None
        result = self.replay(call.id)
        return ToolReturnPart(call.name, result.return_value, call.id, metadata=result.metadata)


@cache
def _results() -> TypeAdapter[list[ToolReturn[Any]]]:
    # In a list, because a dataclass by itself takes no config.
    config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    return TypeAdapter(list[ToolReturn[Any]], config=config)
