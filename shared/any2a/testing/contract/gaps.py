"""What an adapter may leave out, and which tests go with it."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Literal, TypeAlias, TypeVar, get_args

Feature: TypeAlias = Literal[
    "approvals",
    "images",
    "mcp",
    "pdfs",
    "questions",
    "remote_tool",
    "streaming",
    "structured_output",
]
Test = TypeVar("Test", bound=Callable[..., None])

_NEEDS: defaultdict[str, set[str]] = defaultdict(set)


def needs(*features: Feature) -> Callable[[Test], Test]:
    """Mark a test that applies only to adapters with these features."""

    def mark(test: Test) -> Test:
        _NEEDS[test.__name__].update(features)
        return test

    return mark


def apply_gaps(suite: type, contract: type, gaps: Mapping[str, str]) -> None:
    """Take the tests of each gap out of `suite`, so that pytest never collects them."""
    for feature, reason in gaps.items():
        if feature not in get_args(Feature):
            known = ", ".join(get_args(Feature))
            raise ValueError(f"{suite.__name__}.gaps names {feature!r}. Choose from: {known}.")
        if not isinstance(reason, str) or not reason.strip():
            raise ValueError(f"{suite.__name__}.gaps must say why {feature!r} is missing.")
    for name in dir(contract):
        if not name.startswith("test_"):
            continue
        if name in vars(suite):
            raise TypeError(
                f"{suite.__name__} replaces {name}, which every adapter must pass. "
                "Declare what the framework cannot do in `gaps`."
            )
        setattr(suite, name, None if _NEEDS[name] & set(gaps) else getattr(contract, name))
