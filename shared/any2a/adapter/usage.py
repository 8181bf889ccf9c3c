"""What models cost."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    """Tokens, and the model requests that spent them. Add two with `+`."""

    input_tokens: int = 0
    output_tokens: int = 0
    requests: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.requests + other.requests,
        )
