"""Which cards fit a query, and how well."""

import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

from a2a.types import AgentCard

_LABEL_WEIGHT, _PROSE_WEIGHT = 3, 1
_MAX_FIELD_CHARS = 2000

# Chinese, Japanese and Thai are written without spaces.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0002ffff"
_RUNS = re.compile(f"([{_UNSPACED}]+)|([^\\W_{_UNSPACED}]+)")
_CAMEL_HUMP = re.compile("(?<=[a-z])(?=[A-Z])")
_FILLER = re.compile(
    "a|about|agents?|an|and|any|are|as|at|be|by|can|do|does|for|from|how|i|in|is|it|me|my|of|on|or"
    "|please|s|some|that|the|this|to|we|what|when|where|which|who|with|you|your"
    "|au|de|des|du|en|et|l|d|la|le|les|un|une|el|los|las|der|die|das|und"
)


def rank(query: str, cards: Sequence[AgentCard]) -> list[int]:
    """The places of the cards that share a word with the query, best first.

    A word counts once for each card, so repeating it buys nothing, and for more if it is rare.
    """
    vocabularies = [_vocabulary(card) for card in cards]
    scores = [0.0] * len(cards)
    for term in sorted(_terms(query, is_query=True)):
        places = [place for place, words in enumerate(vocabularies) if term in words]
        for place in places:
            scores[place] += vocabularies[place][term] * math.log(1 + len(cards) / len(places))
    return sorted((p for p, score in enumerate(scores) if score), key=lambda p: -scores[p])


def _vocabulary(card: AgentCard) -> dict[str, int]:
    prose = [card.description, *(skill.description for skill in card.skills)]
    labels = [card.name, *(text for s in card.skills for text in (s.id, s.name, *s.tags))]
    return {
        term: weight
        for texts, weight in ((prose, _PROSE_WEIGHT), (labels, _LABEL_WEIGHT))
        for text in texts
        for term in _terms(text[:_MAX_FIELD_CHARS], is_query=False)
    }


def _terms(text: str, *, is_query: bool) -> set[str]:
    # Both ways, so that "GitHub" is found by "github" and "checkStock" by "stock".
    spelled = unicodedata.normalize("NFKD", f"{text} {_CAMEL_HUMP.sub(' ', text)}").casefold()
    plain = "".join(c for c in spelled if not unicodedata.category(c).startswith("M"))
    terms: set[str] = set()
    for unspaced, word in _RUNS.findall(plain):
        if word and not _FILLER.fullmatch(word):
            terms.add(_stem(word))
        # Pairs of characters stand in for words. One alone matches only if it is all that is asked.
        terms.update(first + second for first, second in pairwise(unspaced))
        if len(unspaced) == 1 or not is_query:
            terms.update(unspaced)
    return terms


def _stem(word: str) -> str:
    """The same for a singular and its plural: price(s), box(es), summary and summaries."""
    # Of three letters, "ids" is a plural and "gas" is not.
    singular_endings = ("ss", "as", "is", "os", "us") if len(word) == 3 else ("ss",)
    if len(word) > 2 and word.endswith("s") and not word.endswith(singular_endings):
        word = word[:-1]
    if len(word) > 3 and word.endswith(("ie", "se", "xe", "ze", "oe", "che", "she")):
        word = word[:-1]
    if len(word) > 3 and word.endswith(("us", "as")):
        word = word[:-1]
    return word[:-1] + "i" if len(word) > 2 and word.endswith("y") else word
