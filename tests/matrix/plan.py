"""Which pairs of frameworks run a scenario."""

from itertools import cycle, product

from tests.frameworks import FRAMEWORKS

ALWAYS_IN_FULL = ["adk", "langgraph", "pydantic_ai", "semantic_kernel"]
"""These run every scenario among themselves, and are the partners of the others."""


def usual_pairs(names):
    """Enough for each framework to run every scenario, as the caller and as the remote agent."""
    pairs = list(product(ALWAYS_IN_FULL, repeat=2))
    partners = cycle(ALWAYS_IN_FULL)
    for name in names:
        if name not in ALWAYS_IN_FULL:
            pairs += [(name, next(partners)), (next(partners), name)]
    return pairs


def has(name, *features):
    return FRAMEWORKS[name].gaps.keys().isdisjoint(features)


def plan(*, caller=(), remote=(), every_pair=False, frameworks=FRAMEWORKS):
    """The pairs to run for a scenario that needs these features, and the gaps that stop others.

    A gap is the caller, the remote agent, which of them lacks something, and why.
    """
    runs, gaps = [], []
    for pair in product(frameworks, repeat=2) if every_pair else usual_pairs(frameworks):
        lacks = [
            (*pair, name, frameworks[name].gaps[feature])
            for name, features in zip(pair, [("remote_tool", *caller), remote], strict=True)
            for feature in features
            if feature in frameworks[name].gaps
        ]
        if lacks:
            gaps.append(lacks[0])
        else:
            runs.append(pair)
    return runs, gaps
