"""Cutting a large state so that a small change to it leaves most of the pieces as they were."""

import hashlib

_SMALLEST = 8 * 1024
_LARGEST = 48 * 1024

# Each byte stands for two fixed, random-looking bits, and a cut follows a run of seven of those.
# So cuts depend on the bytes nearby, not on their offset, and are found at the speed of C.
_TWO_BITS = bytes(hashlib.sha256(bytes([byte])).digest()[0] % 4 for byte in range(256))
_CUT = bytes([0, 1, 3, 2, 2, 1, 3])


def split(state: bytes) -> tuple[list[bytes], bytes]:
    """The chunks, and the tail that follows them. A small state is all tail."""
    chunks: list[bytes] = []
    start = 0
    bits = state.translate(_TWO_BITS) if len(state) > _SMALLEST else b""
    while True:
        found = bits.find(_CUT, start + _SMALLEST, start + _LARGEST)
        end = start + _LARGEST if found < 0 else found + len(_CUT)
        if end >= len(state):
            return chunks, state[start:]
        chunks.append(state[start:end])
        start = end
