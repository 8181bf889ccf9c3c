"""The parts of an agent that has started."""

from any2a.adapter import Adapter, Profile
from any2a.server.health import DRAINING, STORE_UNREACHABLE, Checks
from any2a.server.ledger.records import Records
from any2a.server.options import Options
from any2a.server.turns.engine import Engine
from any2a.server.turns.runner import ReleaseLinks, Runner
from any2a.server.turns.upkeep import Upkeep
from any2a.server.webhooks.delivery import Webhooks
from any2a.server.webhooks.destinations import Destinations
from any2a.store import Store
from any2a.wire import UNNAMED

_LAST_WEBHOOKS_SECONDS = 3


class Runtime:
    """All that needs the agent's profile and an open store. It belongs to one process."""

    def __init__(
        self,
        adapter: Adapter,
        profile: Profile,
        store: Store,
        options: Options,
        release_links: ReleaseLinks,
        destinations: Destinations | None,
    ) -> None:
        self.profile = profile
        self.records = Records(store, profile.name or UNNAMED)
        self.engine = Engine(self.records, Runner(adapter, profile, options, release_links))
        self.webhooks = Webhooks(destinations, self.records) if destinations else None
        if self.webhooks:
            self.records.on_news = self.webhooks.notify
        delivering = self.webhooks.delivering if self.webhooks else tuple
        self._upkeep = Upkeep(self.engine, options.limits, delivering)
        self._checks = Checks(store, options.limits.turn_seconds)

    def keep_up(self) -> None:
        """To be called often. It starts the chores again if the loop that ran them has ended."""
        self._upkeep.start()
        self._checks.watch_threads()

    async def health(self) -> str:
        if self.engine.draining:
            return DRAINING
        return await self._checks.status() if self._upkeep.store_answers else STORE_UNREACHABLE

    async def close(self) -> None:
        """Once the engine is drained."""
        self._checks.close()
        if self.webhooks:
            await self.webhooks.close(_LAST_WEBHOOKS_SECONDS)
        await self._upkeep.stop()
