"""What a measure finds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal


@dataclass(frozen=True)
class Figure:
    label: str
    rounds: Sequence[float]
    unit: str

    @property
    def value(self) -> float:
        # A median would hide what comes only now and then, such as a full garbage collection.
        return fmean(self.rounds)

    def less(self, other: "Figure") -> "Figure":
        rounds = [ours - theirs for ours, theirs in zip(self.rounds, other.rounds, strict=True)]
        return Figure(self.label, rounds, self.unit)


@dataclass(frozen=True)
class Target:
    relation: Literal["at most", "below", "exactly"]
    bound: float

    def holds(self, ratio: float) -> bool:
        if self.relation == "exactly":
            return ratio == self.bound
        return ratio < self.bound if self.relation == "below" else ratio <= self.bound


@dataclass(frozen=True)
class Ratio:
    """One figure over another. Without a target it is there for comparison."""

    title: str
    figure: Figure
    against: Figure
    target: Target | None = None
    chart: Literal["peers", "frameworks", "growth"] | None = None

    @property
    def value(self) -> float:
        return _divide(self.figure.value, self.against.value)

    @property
    def spread(self) -> tuple[float, float] | None:
        """The lowest and the highest round."""
        rounds = list(map(_divide, self.figure.rounds, self.against.rounds))
        return (min(rounds), max(rounds)) if len(rounds) > 1 else None

    @property
    def holds(self) -> bool | None:
        return self.target.holds(self.value) if self.target else None


@dataclass(frozen=True)
class Cost:
    """What one server spends on one kind of call."""

    work: str
    cpu: Figure
    latencies: Sequence[float]
    resident_mb: float


@dataclass(frozen=True)
class Note:
    text: str


Finding = Ratio | Cost | Note


def _divide(figure: float, against: float) -> float:
    # Noise can take a difference below zero, and that must not pass for a target met.
    return figure / against if figure >= 0 and against > 0 else math.inf
