"""One served agent, from start-up to shutdown."""

import asyncio
import multiprocessing
import os
import sys
from contextvars import Context
from dataclasses import replace

import uvicorn

from any2a.adapter import Adapter, Profile
from any2a.server.errors import log
from any2a.server.health import STORE_UNREACHABLE
from any2a.server.ledger.keys import key_of
from any2a.server.options import Options
from any2a.server.runtime import Runtime
from any2a.server.shutdown import exiting_uvicorn, hang_up_on_stragglers
from any2a.server.turns.runner import ReleaseLinks
from any2a.server.webhooks.destinations import Destinations
from any2a.store import Store, StoreError
from any2a.wire import UNNAMED

_WATCH_SECONDS = 0.2
_STOCK_NAMES = {"agent", "app", "assistant", "graph", "main", "my_agent", "root_agent"}


class Service:
    """Owns an agent's adapter and store, and says when they start, drain and close.

    It is made when the app is, with no event loop and perhaps before a fork. Whatever needs the
    agent to have described itself is in the `Runtime` that `start` gives.
    """

    def __init__(
        self,
        adapter: Adapter,
        *,
        store: Store,
        release_links: ReleaseLinks,
        options: Options,
        destinations: Destinations | None = None,
    ) -> None:
        self.options = options
        self.limits = self.options.limits
        self.shares_store = store.shared
        self._adapter = adapter
        self._store = store
        self._release_links = release_links
        self._destinations = destinations
        self._made_by = self._process = os.getpid()
        self._starting = asyncio.Lock()
        self._failure: StoreError | None = None
        self._profile: Profile | None = None
        self._runtime: Runtime | None = None
        self._watching: asyncio.Task[None] | None = None

    @property
    def draining(self) -> bool:
        return self._runtime is not None and self._runtime.engine.draining

    @property
    def busy(self) -> bool:
        """Whether this process has a turn running or queued."""
        return self._runtime is not None and bool(self._runtime.engine.jobs)

    async def start(self) -> Runtime:
        """Cheap once it has run, so that each request can call it where no lifespan does."""
        if self._process != os.getpid():
            # What the parent of a fork had started runs on its loop, which is not here.
            self._process, self._starting = os.getpid(), asyncio.Lock()
            self._profile = self._runtime = self._watching = None
        runtime = self._runtime or await self._start_once()
        if self._watching is None or self._watching.done():
            runtime.keep_up()
            self._watching = asyncio.create_task(self._watch(runtime), context=Context())
        return runtime

    async def _start_once(self) -> Runtime:
        earlier = self._failure
        async with self._starting:
            if self._runtime:
                return self._runtime
            # Those who waited share the failure, or each would wait out the store in turn.
            if self._failure is not earlier:
                raise StoreError(str(self._failure))
            profile = self._profile = self._profile or await self._describe()
            try:
                await self._store.open(key_of(profile.name or UNNAMED))
            except StoreError as error:
                self._failure = error
                raise
            self._runtime = Runtime(
                self._adapter,
                profile,
                self._store,
                self.options,
                self._release_links,
                self._destinations,
            )
            return self._runtime

    async def _describe(self) -> Profile:
        profile, options = await self._adapter.describe(), self.options
        name = options.name or profile.name
        self._check_store_suits(name)
        if unknown := sorted(set(options.hidden_tools) - {tool.name for tool in profile.tools}):
            log.warning("hide_tools names %s, which the agent does not list. Check it.", unknown)
        if options.durable and not profile.resumable:
            raise ValueError(
                "This agent cannot be served with durable=True: it keeps no history from which "
                "another process could go on with a turn. Leave the option out."
            )
        return replace(profile, name=name, description=options.description or profile.description)

    def _check_store_suits(self, name: str | None) -> None:
        if not self.shares_store:
            if self._process != self._made_by or _is_worker():
                log.warning(
                    "This worker keeps its tasks to itself. With several workers, pass store=."
                )
        elif not name:
            raise ValueError(
                "An agent's name is its key in the store, and this one has none. Pass name=."
            )
        elif name.lower() in _STOCK_NAMES and not self.options.name:
            log.warning(
                "This agent has the stock name %r, and agents of one name share their records in "
                "a database. Give it its own with name= (or --name). A new name starts afresh; "
                "to keep the records and end this warning, pass the same one.",
                name,
            )

    async def _watch(self, runtime: Runtime) -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            runtime.keep_up()
            if server := exiting_uvicorn():
                await self._end_with(server, runtime)

    async def _end_with(self, server: uvicorn.Server, runtime: Runtime) -> None:
        """uvicorn tells an app of SIGTERM only once its requests are done, which wait for turns."""
        seconds = self.limits.drain_seconds
        hanging_up = asyncio.create_task(hang_up_on_stragglers(server, after=seconds))
        try:
            await runtime.engine.drain(seconds)
            while exiting_uvicorn() is server:
                await asyncio.sleep(_WATCH_SECONDS)
        finally:
            hanging_up.cancel()
        runtime.engine.draining = False  # Another server in this process may run the app now.

    async def health(self) -> str:
        """`ok`, or what keeps the agent from finishing turns."""
        try:
            runtime = await self.start()
        except StoreError:
            return STORE_UNREACHABLE
        return await runtime.health()

    async def drain(self, seconds: float) -> None:
        """Take no more turns, and give the running ones `seconds`."""
        if self._runtime:
            await self._runtime.engine.drain(seconds)

    async def stop(self) -> None:
        """Drain and close. It can be started again."""
        await self.drain(self.limits.drain_seconds)
        if self._watching:
            self._watching.cancel()
        if self._runtime:
            await self._runtime.close()
        self._profile = self._runtime = self._watching = None
        await self._store.close()
        await self._adapter.aclose()


def _is_worker() -> bool:
    """Whether a server that can run several processes has started this one."""
    spawned = multiprocessing.parent_process() is not None
    by_gunicorn = os.environ.get("SERVER_SOFTWARE", "").startswith("gunicorn")
    return by_gunicorn or (spawned and "--reload" not in sys.argv)
