"""One served agent: its parts, from start-up to shutdown."""

import asyncio
import multiprocessing
import sys
from collections.abc import Collection
from dataclasses import replace

from any2a._limits import Limits
from any2a.adapter import Adapter, Profile
from any2a.server.errors import log
from any2a.server.ledger.keys import key_of
from any2a.server.ledger.records import Records
from any2a.server.turns.engine import Engine
from any2a.server.turns.runner import ReleaseLinks, Runner
from any2a.server.turns.upkeep import Upkeep
from any2a.server.webhooks.delivery import Webhooks
from any2a.server.webhooks.destinations import Destinations
from any2a.store import Store, StoreError
from any2a.wire import UNNAMED

_LAST_WEBHOOKS_SECONDS = 3


class Service:
    # Set by `start`.
    profile: Profile
    engine: Engine
    upkeep: Upkeep
    webhooks: Webhooks | None

    def __init__(
        self,
        adapter: Adapter,
        *,
        store: Store,
        limits: Limits,
        release_links: ReleaseLinks,
        name: str | None = None,
        description: str | None = None,
        hidden_tools: Collection[str] = (),
        destinations: Destinations | None = None,
        debug: bool = False,
    ) -> None:
        self.limits = limits
        self.debug = debug
        self._adapter = adapter
        self._store = store
        self._release_links = release_links
        self._name = name
        self._description = description
        self._hidden_tools = hidden_tools
        self._destinations = destinations
        self._starting = asyncio.Lock()
        self._started = False
        self._failure: StoreError | None = None

    async def start(self) -> None:
        """Cheap once it has run, so that each request can call it where no lifespan does."""
        if not self._started:
            earlier = self._failure
            async with self._starting:
                if not self._started:
                    # Those who waited share the failure, or each would wait out the store in turn.
                    if self._failure is not earlier:
                        raise StoreError(str(self._failure))
                    try:
                        await self._assemble()
                    except StoreError as error:
                        self._failure = error
                        raise
                    self._started = True
        self.upkeep.start()

    async def _assemble(self) -> None:
        self.profile = await self._describe()
        name = self.profile.name or UNNAMED
        if multiprocessing.parent_process() and not (self._store.shared or "--reload" in sys.argv):
            log.warning("This worker keeps its tasks to itself. With several workers, pass store=.")
        await self._store.open(key_of(name))
        records = Records(self._store, name)
        runner = Runner(
            adapter=self._adapter,
            name=name,
            hidden_tools=self._hidden_tools,
            turn_seconds=self.limits.turn_seconds,
            release_links=self._release_links,
            debug=self.debug,
        )
        self.engine = Engine(records, runner, self.limits)
        self.webhooks = Webhooks(self._destinations, records) if self._destinations else None
        if self.webhooks:
            records.on_news = self.webhooks.notify
        delivering = self.webhooks.delivering if self.webhooks else tuple
        self.upkeep = Upkeep(self.engine, self.limits, delivering)

    async def _describe(self) -> Profile:
        profile = await self._adapter.describe()
        name = self._name or profile.name
        if not name and self._store.shared:
            raise ValueError(
                "An agent's name is its key in the store, and this one has none. Pass name=."
            )
        if unknown := sorted(set(self._hidden_tools) - {tool.name for tool in profile.tools}):
            log.warning("hide_tools names %s, which the agent does not list. Check it.", unknown)
        return replace(
            profile,
            name=name,
            description=self._description or profile.description,
            tools=[tool for tool in profile.tools if tool.name not in self._hidden_tools],
        )

    async def drain(self, seconds: float) -> None:
        if self._started:
            await self.engine.drain(seconds)

    async def stop(self) -> None:
        if self._started:
            await self.drain(self.limits.drain_seconds)
            if self.webhooks:
                await self.webhooks.close(_LAST_WEBHOOKS_SECONDS)
            await self.upkeep.stop()
        self._started = False
        await self._store.close()
        await self._adapter.aclose()
