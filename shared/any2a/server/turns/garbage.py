"""Frees the large turns that a framework has left in reference cycles."""

import gc

COLLECT_AFTER_BYTES = 128 * 2**20


class Garbage:
    """Python collects cycles by the number of objects, and a 20 MB file is only one.

    Left to itself, it lets a hundred ended turns pile up, each with its files and its history.
    """

    def __init__(self) -> None:
        self._bytes = 0

    def add(self, size: int) -> None:
        self._bytes += size
        if self._bytes >= COLLECT_AFTER_BYTES and gc.isenabled():
            self._bytes = 0
            gc.collect()
