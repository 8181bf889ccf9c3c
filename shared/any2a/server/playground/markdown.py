"""An answer's Markdown as a tree, from which the page builds elements. No HTML is ever written."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from a2a.utils.errors import A2AError

from any2a.server.bindings.body import Body
from any2a.server.bindings.context import RequestInfo
from any2a.server.bindings.operations import Exchange, Pending
from any2a.server.errors import Refusal

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

MOST_CHARACTERS = 100_000
_MOST_TOKENS = 100_000
_DEEPEST = 40
_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)


class MarkdownExchange(Exchange):
    """Takes a JSON string. Gives a list of nodes: text, or `[tag, attributes, *nodes]`."""

    def read(self, body: Body, info: RequestInfo) -> Pending:
        if not isinstance(body.json, str):
            raise Refusal(400, "Send the Markdown as a JSON string.")
        if len(body.json) > MOST_CHARACTERS:
            raise Refusal(413, f"The text is over {MOST_CHARACTERS:,} characters.")
        return asyncio.to_thread(_tree, body.json)

    def error(self, error: A2AError | Refusal) -> tuple[int, Any]:
        refusal = error if isinstance(error, Refusal) else Refusal(400, str(error))
        return refusal.status, {"error": refusal.to_json()}


def _tree(text: str) -> list[Any]:
    nodes: list[Any] = []
    open_nodes = [nodes]
    for token in _flat(_parser().parse(text)):
        if token.nesting < 0:
            open_nodes.pop()
            continue
        open_nodes[-1].append(node := _node(token))
        if token.nesting > 0:
            open_nodes.append(node)
        if len(open_nodes) > _DEEPEST:
            raise Refusal(413, f"The text is nested more than {_DEEPEST} deep.")
    return nodes


def _flat(tokens: Sequence["Token"]) -> Iterator["Token"]:
    for token in tokens:
        if token.type == "inline":
            yield from token.children or ()
        elif not token.hidden:
            yield token


def _node(token: "Token") -> Any:
    match token.type:
        case "text":
            return token.content
        case "code_inline":
            return ["code", {}, token.content]
        case "fence" | "code_block":
            return ["pre", {}, token.content.removesuffix("\n")]
        case "image":  # Loading it would tell its host what the address holds.
            return ["a", {"href": token.attrs["src"]}, token.content or token.attrs["src"]]
    return [token.tag, token.attrs]


@cache
def _parser() -> "MarkdownIt":
    # Imported late: most servers never see a browser.
    from markdown_it import MarkdownIt

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return bool(_SAFE_LINK.match(url))

    # A reference's address is copied for each use, so a short text could make a huge tree.
    parser = Parser("js-default").disable("reference")
    parser.block.ruler.before("table", "size", _check_size)
    return parser


def _check_size(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
    """Short rows are filled with empty cells, so a table can be far larger than its text."""
    if len(state.tokens) > _MOST_TOKENS:
        raise Refusal(413, "The text has too many blocks or table cells.")
    return False
