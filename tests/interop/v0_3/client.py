"""Talks to the agent at a URL with a2a-sdk 0.3, and prints what it got on each binding as JSON."""

import asyncio
import json
import sys
from uuid import uuid4

import grpc
import httpx
from a2a.client import ClientConfig, ClientFactory
from a2a.types import Message, TaskIdParams, TaskQueryParams, TextPart


def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def converse(url, binding, streaming):
    config = ClientConfig(
        streaming=streaming,
        supported_transports=[binding],
        httpx_client=httpx.AsyncClient(timeout=60),
        grpc_channel_factory=grpc.aio.insecure_channel,
    )
    client = await ClientFactory.connect(url, config)

    async def send(text, **ids):
        parts = [TextPart(text=text)]
        message = Message(message_id=str(uuid4()), role="user", parts=parts, **ids)
        events = [event async for event in client.send_message(message)]
        updates = [plain(update) for _, update in events if update]
        return {**plain(events[-1][0]), "updates": updates}

    counted, waiting, unwanted = await send("count"), await send("order"), await send("order")
    results = {
        "counted": counted,
        "waiting": waiting,
        "approved": await send("yes", task_id=waiting["id"]),
        "followed": await send("Again", context_id=counted["contextId"]),
        "failed": await send("fail"),
        "got": plain(await client.get_task(TaskQueryParams(id=counted["id"]))),
        "canceled": plain(await client.cancel_task(TaskIdParams(id=unwanted["id"]))),
    }
    await client.close()
    return results


async def main(url):
    results = {
        f"{binding} {mode}": await converse(url, binding, mode == "streamed")
        for binding in ("JSONRPC", "HTTP+JSON", "GRPC")
        for mode in ("blocking", "streamed")
    }
    print(json.dumps(results))


asyncio.run(main(sys.argv[1]))
