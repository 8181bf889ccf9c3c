"""Remote text, made safe for a terminal, a log or a model."""

import re
import unicodedata

_ESCAPE_SEQUENCE = r"\x1b\[[0-?]{0,64}[ -/]{0,4}[@-~]|\x1b\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)"
_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff"
_REORDERING = r"\u202a-\u202e\u2066-\u2069"
_TAGS = r"\U000e0000-\U000e007f"
_UNSAFE = re.compile(f"{_ESCAPE_SEQUENCE}|[{_CONTROLS}{_REORDERING}{_TAGS}]")

# Variation selectors and fillers show nothing, though Unicode counts them as marks and letters.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0100-\U000e01ef]"
)


def for_terminal(text: str) -> str:
    """Drop whatever could move the cursor, reorder a line or hide text. Lines and tabs stay.

    No control character survives, so the pieces of a stream can be cleaned one by one.
    """
    return _UNSAFE.sub("", text)


def one_line(text: str, limit: int) -> str:
    """At most `limit` visible characters on one line."""
    # Cut first, so that a huge text costs no more than a short one.
    start = _BLANK.sub("", for_terminal(text[: limit * 20]))
    visible = "".join(c for c in start if c.isspace() or unicodedata.category(c)[0] != "C")
    return shorten(" ".join(visible.split()), limit)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def tool_name(text: str) -> str:
    """A name that OpenAI, Anthropic, Gemini, Bedrock and Semantic Kernel all take, or "".

    Providers allow 64 characters. The rest is left for a prefix that a framework may add.
    """
    letters = unicodedata.normalize("NFKD", one_line(text, 200)).encode("ascii", "ignore").decode()
    name = "_".join(re.findall("[a-z0-9]+", letters.lower()))
    return (f"agent_{name}" if name[:1].isdigit() else name)[:48].rstrip("_")
