"""What an adapter may leave out, and which tests go with it."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Literal, TypeAlias, TypeVar, get_args

from any2a.testing.contract.editions import LATEST_EDITION, edition_of

Feature: TypeAlias = Literal[
    "approvals",
    "confirming_tools",
    "cut_offs",
    "durable",
    "filters",
    "guard",
    "images",
    "mcp",
    "parallel_calls",
    "pdfs",
    "questions",
    "refusals",
    "remote_tool",
    "streaming",
    "structured_output",
    "sub_agent_approvals",
    "sub_agents",
    "usage",
]
Test = TypeVar("Test", bound=Callable[..., None])

_NEEDS: defaultdict[str, set[str]] = defaultdict(set)


def needs(*features: Feature) -> Callable[[Test], Test]:
    """Mark a test that applies only to adapters with these features."""

    def mark(test: Test) -> Test:
        _NEEDS[test.__name__].update(features)
        return test

    return mark


def check_gaps(owner: str, gaps: Mapping[str, str]) -> None:
    for feature, reason in gaps.items():
        if feature not in get_args(Feature):
            known = ", ".join(get_args(Feature))
            raise ValueError(f"{owner}.gaps names {feature!r}. Choose from: {known}.")
        if not isinstance(reason, str) or not reason.strip():
            raise ValueError(f"{owner}.gaps must say why {feature!r} is missing.")


def apply_gaps(suite: type, contract: type, gaps: Mapping[str, str], edition: int) -> None:
    """Take the tests that do not apply out of `suite`, so that pytest never collects them."""
    check_gaps(suite.__name__, gaps)
    if edition not in range(1, LATEST_EDITION + 1):
        raise ValueError(f"{suite.__name__}.edition must be from 1 to {LATEST_EDITION}.")
    for name in dir(contract):
        if not name.startswith("test_"):
            continue
        in_edition = edition_of(name) <= edition
        if name in vars(suite):
            if not in_edition:
                continue  # The subclass had the name first.
            raise TypeError(
                f"{suite.__name__} replaces {name}, which every adapter must pass. "
                "Declare what the framework cannot do in `gaps`."
            )
        applies = in_edition and _NEEDS[name].isdisjoint(gaps)
        setattr(suite, name, getattr(contract, name) if applies else None)
