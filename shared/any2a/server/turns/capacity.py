"""How many turns a process runs at once, and how many bytes they hold."""

import asyncio
import threading
from collections import Counter
from dataclasses import dataclass, field

from any2a.server.errors import Refusal


@dataclass(eq=False)
class Slot:
    hops: int
    granted: asyncio.Future[None] = field(default_factory=asyncio.Future)
    is_lent: bool = False


class Slots:
    """The places for running turns, given in order of arrival.

    A turn that calls another agent lends its place to turns further down a chain. Otherwise
    callers of A could fill it, and all wait for B, whose calls back to A wait for them.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._taken: set[Slot] = set()
        self._waiting: dict[Slot, None] = {}
        self._lent_by_hops = Counter[int]()

    def ask(self, hops: int) -> Slot:
        slot = Slot(hops)
        if self._has_room(slot):
            self._grant(slot)
        else:
            self._waiting[slot] = None
        return slot

    def lend(self, slot: Slot) -> None:
        if slot in self._taken and not slot.is_lent:
            slot.is_lent = True
            self._lent_by_hops[slot.hops] += 1
            self._grant_waiting()

    def release(self, slot: Slot) -> None:
        self._waiting.pop(slot, None)
        if slot in self._taken:
            self._taken.remove(slot)
            if slot.is_lent:
                self._lent_by_hops -= Counter([slot.hops])
            self._grant_waiting()

    def _has_room(self, slot: Slot) -> bool:
        if len(self._taken) < self._size:
            return True
        lent = sum(count for hops, count in self._lent_by_hops.items() if hops < slot.hops)
        return len(self._taken) - lent < self._size

    def _grant_waiting(self) -> None:
        for slot in list(self._waiting):
            if self._has_room(slot):
                del self._waiting[slot]
                self._grant(slot)
            elif not self._lent_by_hops:
                return

    def _grant(self, slot: Slot) -> None:
        self._taken.add(slot)
        slot.granted.set_result(None)


class Budget:
    """`Limits.pending_bytes`. The store's threads draw on it too, before they load a state."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.used = 0
        self.lock = threading.Lock()


class Share:
    """What one turn holds of the budget. A turn that is alone may have any amount."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.held = 0

    def reserve(self, size: int) -> None:
        budget = self._budget
        with budget.lock:
            if size and budget.used > self.held and budget.used + size > budget.size:
                raise Refusal.for_now(
                    "The agent holds too many large messages and conversations "
                    "(Limits.pending_bytes)."
                )
            budget.used += size
            self.held += size

    def add(self, size: int) -> None:
        """For a turn that has been admitted, and so cannot be refused."""
        with self._budget.lock:
            self._budget.used += size
            self.held += size

    def release(self) -> None:
        self.add(-self.held)
