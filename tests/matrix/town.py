"""The served agents of the matrix. Each starts on first use, and serves every later test."""

from contextlib import closing
from dataclasses import dataclass
from functools import cache

import httpx

from any2a.testing import ScriptedModel
from any2a.testing.contract.stage import Caller
from any2a.testing.contract.wire import PATIENCE
from tests.environments.proxy import Proxy
from tests.frameworks import FRAMEWORKS
from tests.matrix.site import Site


class ShopView:
    """Reads the `Shop` of a site, which may be in another process."""

    def __init__(self, site):
        self._site = site
        self.sign_in = site.sign_in

    def __getattr__(self, name):
        return self._site.read_shop(name)


@dataclass(frozen=True)
class Pair:
    """A front desk of one framework, whose one tool leads to a clerk of another."""

    desk: Caller
    desk_model: ScriptedModel
    clerk: Caller
    clerk_model: ScriptedModel
    shop: ShopView
    """What the clerk's tools did."""

    def play(self, *, desk, clerk):
        self.desk_model.play(desk)
        self.clerk_model.play(clerk)


class Town:
    def __init__(self, cleanup):
        self._cleanup = cleanup
        self._http = cleanup.enter_context(httpx.Client(timeout=PATIENCE, trust_env=False))
        self._sites = {}
        self.desk_model = cleanup.enter_context(ScriptedModel())
        self.clerk_model = cleanup.enter_context(ScriptedModel())
        self.clerk = cache(self._clerk)
        self.chain = cache(self._chain)

    def reset(self):
        for site in self._sites.values():
            site.reset()
        for model in (self.desk_model, self.clerk_model):
            model.requests.clear()
            model.errors.clear()

    def site(self, name):
        if name not in self._sites:
            environment = FRAMEWORKS[name].environment
            site = Proxy(environment, Site, name) if environment else Site(name)
            self._sites[name] = self._cleanup.enter_context(closing(site))
        return self._sites[name]

    def shop(self, name):
        return ShopView(self.site(name))

    def caller(self, url):
        return Caller(self._http, url, self._cleanup)

    def _clerk(self, name):
        return self.caller(self.site(name).serve_clerk(self.clerk_model.url))

    def _chain(self, *names):
        """Desks that each call the next, and a clerk of the last framework."""
        *desks, last = names
        url = self.clerk(last).url
        for name in reversed(desks):
            url = self.site(name).serve_desk(self.desk_model.url, url, called=f"{name}_desk")
        desk, clerk = self.caller(url), self.clerk(last)
        return Pair(desk, self.desk_model, clerk, self.clerk_model, self.shop(last))
