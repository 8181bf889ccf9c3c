"""What gRPC checks before it parses a message."""

import gc
import weakref

import grpc
import pytest
from a2a.compat.v0_3 import a2a_v0_3_pb2 as old
from a2a.types import a2a_pb2 as new

from any2a.server.bindings import grpc as binding
from tests.protocol.bindings import channel_to
from tests.support import eventually

OLD, NEW = (
    f"/{version.DESCRIPTOR.services_by_name['A2AService'].full_name}/SendMessage"
    for version in (old, new)
)


def old_parts(count):
    sent = old.Message(message_id="m", role=old.ROLE_USER, content=[old.Part(text="x")] * count)
    return old.SendMessageRequest(request=sent).SerializeToString()


def new_values(count):
    request = new.SendMessageRequest(message={"message_id": "m", "role": new.ROLE_USER})
    request.message.parts.add().data.list_value.extend([None] * count)
    return request.SerializeToString()


@pytest.mark.parametrize("method", [OLD, NEW])
async def test_credentials_are_checked_before_any_message_has_come(site, method):
    async with channel_to(site.grpc) as channel:
        call = channel.stream_stream(method)(timeout=20)
        assert await call.code() == grpc.StatusCode.UNAUTHENTICATED


@pytest.mark.parametrize(
    ("method", "make", "count", "code", "cause"),
    [
        (OLD, old_parts, 1001, "INVALID_ARGUMENT", "1000 parts"),
        (OLD, old_parts, 120_000, "RESOURCE_EXHAUSTED", "Limits.data_values"),
        (NEW, new_values, 120_000, "RESOURCE_EXHAUSTED", "Limits.data_values"),
        (NEW, lambda count: b"\xff" * count, 10, "INVALID_ARGUMENT", "damaged"),
        (NEW, lambda count: b"\xff" * count, 300_000, "INVALID_ARGUMENT", "damaged"),
    ],
)
async def test_a_costly_or_damaged_message_is_refused_by_its_cause(
    plain_site, method, make, count, code, cause
):
    async with channel_to(plain_site.grpc) as channel:
        call = channel.unary_unary(method)(make(count))
        assert (await call.code()).name == code
        assert cause in await call.details()


async def test_as_many_values_as_the_limit_allows_get_through(plain_site):
    async with channel_to(plain_site.grpc) as channel:
        reply = await channel.unary_unary(NEW)(new_values(100_000))
    assert new.SendMessageResponse.FromString(reply).task.status.state == new.TASK_STATE_COMPLETED


@pytest.mark.parametrize(
    ("method", "raw"),
    [(NEW, new_values(120_000)), (NEW, b""), (OLD, old_parts(1001))],
    ids=["by the gate", "by the handler", "by the parser"],
)
async def test_a_refused_message_is_freed_at_once(plain_site, monkeypatch, method, raw):
    """Large messages are few objects, so the collector would let gigabytes of them pile up."""
    calls = weakref.WeakSet()

    class Noted(binding.Outlet):
        def __init__(self, outbox):
            super().__init__(outbox)
            calls.add(self)

    monkeypatch.setattr(binding, "Outlet", Noted)
    gc.disable()
    try:
        async with channel_to(plain_site.grpc) as channel:
            code = await channel.unary_unary(method)(raw).code()
        assert code.name in ("RESOURCE_EXHAUSTED", "INVALID_ARGUMENT")
        await eventually(lambda: not calls, seconds=10)
    finally:
        gc.enable()
