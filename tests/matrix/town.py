"""The served agents of the matrix. Each starts on first use, and serves every later test."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module

import httpx

from any2a import RemoteAgent, serve
from any2a.testing import AgentSpec, ScriptedModel
from any2a.testing.contract.shop import Shop
from any2a.testing.contract.stage import Caller
from any2a.testing.contract.wire import PATIENCE


def framework(name):
    return import_module(f"tests.frameworks.{name}")


@dataclass(frozen=True)
class Pair:
    """A front desk of one framework, whose one tool is a clerk of another."""

    desk: Caller
    desk_model: ScriptedModel
    clerk: Caller
    clerk_model: ScriptedModel
    shop: Shop
    """What the clerk's tools did."""

    def play(self, *, desk, clerk):
        self.desk_model.play(desk)
        self.clerk_model.play(clerk)


class Town:
    def __init__(self, cleanup):
        self._cleanup = cleanup
        self._http = cleanup.enter_context(httpx.Client(timeout=PATIENCE, trust_env=False))
        self.desk_model = cleanup.enter_context(ScriptedModel())
        self.clerk_model = cleanup.enter_context(ScriptedModel())
        self.shop = Shop()
        self.clerk = cache(self._clerk)
        self.pair = cache(self._pair)

    def reset(self):
        self.shop.reset()
        for model in (self.desk_model, self.clerk_model):
            model.requests.clear()
            model.errors.clear()

    def desk_agent(self, name, remote, *, called="front_desk"):
        spec = AgentSpec(model_url=self.desk_model.url, name=called, remotes=[remote])
        return framework(name).build(spec)

    def serve(self, agent):
        return Caller(self._http, self._cleanup.enter_context(serve(agent)), self._cleanup)

    def _clerk(self, name):
        spec = AgentSpec(
            model_url=self.clerk_model.url,
            tools=[self.shop.check_stock, self.shop.balance],
            gated_tools=[self.shop.place_order],
            asks=True,
        )
        return self.serve(framework(name).build(spec))

    def _pair(self, caller, remote):
        clerk = self.clerk(remote)
        desk = self.serve(self.desk_agent(caller, RemoteAgent(clerk.server.url)))
        return Pair(desk, self.desk_model, clerk, self.clerk_model, self.shop)
