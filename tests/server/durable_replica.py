"""The builder in a process of its own, whose death is noticed within a second or two."""

import os

from any2a import to_a2a
from any2a.server.ledger import queue
from any2a.server.turns import upkeep
from tests.server.builder import Builder

queue.LEASE_SECONDS, upkeep._RENEW_SECONDS = 1, 0.1

app = to_a2a(Builder(os.environ["FOLDER"]), store=os.environ["STORE"], durable=True)
