import random
from base64 import b64encode

from any2a.store.chunks import split


def test_a_state_is_its_chunks_and_its_tail():
    chance = random.Random(1)
    for size in (0, 1, 8192, 8193, 49_152, 49_153, 500_000):
        for state in (chance.randbytes(size), b"a" * size):
            chunks, tail = split(state)
            assert b"".join([*chunks, tail]) == state


def test_text_put_in_before_an_image_changes_few_of_its_chunks():
    image = b64encode(random.Random(1).randbytes(2_000_000))
    before, after = (set(split(head + image)[0]) for head in (b"[1,", b"[1, 2, 3,"))
    assert len(before) > 50 and len(after - before) <= 3
