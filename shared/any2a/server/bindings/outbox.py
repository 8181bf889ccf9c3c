"""Bounds on the memory that replies hold while their readers are slow, or have stopped."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextvars import Context, copy_context
from typing import Self

from any2a.server.errors import Refusal, log

SMALL_BYTES = 64 * 1024
"""A body or a reply up to this size is never held up, so that large ones cannot shut it out."""

STALL_SECONDS = 60.0
CROWDED_STALL_SECONDS = 2.0
TICK_SECONDS = 1.0

_COPIES = 3
"""A reply on its way out is held as a task, as an event and as bytes."""


class Outbox:
    """One agent's large replies. Past `most_bytes`, they wait, and stalled readers are dropped."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self.sending = 0
        self.waiting = 0
        self.backlog = 0
        """In finished turns that only their streams keep in memory."""
        self.changed = asyncio.Event()
        self.line: deque[Outlet] = deque()
        self.open: dict[Outlet, Context] = {}
        """Each with its request's context, which the host's middleware may rely on."""
        self._ticking_on: asyncio.AbstractEventLoop | None = None
        self.newest_is_next = False
        """Room goes to each end of the line in turn: no reply waits for ever, and a crowd of
        stalled readers, each of which takes seconds to drop, does not hold up all later ones."""

    @property
    def next_in_line(self) -> "Outlet":
        return self.line[-1 if self.newest_is_next else 0]

    def watch(self, outlet: "Outlet") -> None:
        self.open[outlet] = copy_context()
        self._keep_ticking()

    def _keep_ticking(self) -> None:
        """One timer serves all outlets, since most are closed long before a tick."""
        if self.open and self._ticking_on is not (loop := asyncio.get_running_loop()):
            self._ticking_on = loop
            loop.call_later(TICK_SECONDS, self._tick, context=Context())

    def _tick(self) -> None:
        self._ticking_on = None
        self._keep_ticking()
        for outlet, context in self.open.items():
            context.run(outlet.tick)

    def announce(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()

    @property
    def crowded(self) -> bool:
        return self.waiting > 0 or self.sending + self.backlog > self.most_bytes


class Outlet:
    """One request's share of the outbox. Hanging up ends its `async with` block, with no error."""

    def __init__(self, outbox: Outbox) -> None:
        self.on_tick: Callable[[], None] | None = None
        """Called each second. Most requests are over before the first."""
        self.hung_up = False
        self.is_ending = False
        """Whether the turn has ended, so that the rest of its stream can go out together."""
        self._outbox = outbox
        self._sending = self._backlog = 0
        self._stalled: float | None = None
        """For how long a write has waited. It goes by ticks, so a busy loop is not held against
        the reader."""
        self._scope = asyncio.timeout(None)

    async def __aenter__(self) -> Self:
        await self._scope.__aenter__()
        self._outbox.watch(self)
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        del self._outbox.open[self]
        self.sent()
        self._outbox.backlog -= self._backlog
        try:
            await self._scope.__aexit__(kind, None, None)
        except TimeoutError:
            return True
        return False

    def hang_up(self) -> None:
        if self in self._outbox.open and not self.hung_up:
            self.hung_up = True
            self._scope.reschedule(0)

    def tick(self) -> None:
        patience = CROWDED_STALL_SECONDS if self._outbox.crowded else STALL_SECONDS
        if self._stalled is not None:
            self._stalled += TICK_SECONDS
        if self._stalled is not None and self._stalled > patience and not self.hung_up:
            log.warning("Dropped a caller that has read nothing of its reply for %g s", patience)
            self.hang_up()
        elif self.on_tick:
            self.on_tick()

    def take_room(self, size: int) -> bool:
        """Whether a reply of this size can be held now. `sent` gives the room back."""
        if size <= SMALL_BYTES:
            return True
        outbox, size = self._outbox, size * _COPIES
        if outbox.sending and outbox.sending + size > outbox.most_bytes:
            return False
        outbox.sending += size
        self._sending += size
        return True

    async def make_room(self, size: int, *, may_refuse: bool = False) -> None:
        """Wait until `take_room` succeeds."""
        if self.take_room(size):
            return
        outbox = self._outbox
        if may_refuse and outbox.waiting > outbox.most_bytes:
            raise Refusal.for_now("Too many large replies are unread (Limits.pending_bytes).")
        outbox.waiting += size * _COPIES
        outbox.line.append(self)
        try:
            while not (outbox.next_in_line is self and self.take_room(size)):
                await outbox.changed.wait()
            outbox.newest_is_next = not outbox.newest_is_next
        finally:
            outbox.waiting -= size * _COPIES
            outbox.line.remove(self)
            outbox.announce()

    def keep_backlog(self, size: int) -> None:
        """Count a finished turn that this stream has yet to deliver."""
        if self in self._outbox.open and size > SMALL_BYTES:
            self._backlog += size * _COPIES
            self._outbox.backlog += size * _COPIES

    def writing(self, seconds: float = 0) -> None:
        """A write begins. The reader is stalled once it takes longer than `seconds`."""
        self._stalled = -seconds

    def sent(self) -> None:
        self._stalled = None
        if self._sending:
            outbox = self._outbox
            outbox.sending, self._sending = outbox.sending - self._sending, 0
            outbox.announce()
