"""A durable agent with no model. Each word of its message is a tool call."""

import json
import os
from functools import partial

from any2a import Answer, File, RemoteTool, Usage
from any2a.adapter import Adapter, Profile
from tests.server.clerk import Clerk


class Builder(Adapter):
    def __init__(self, folder, remote=None):
        self._clerk = Clerk(folder)
        self._remote = remote and RemoteTool(remote, name="remote")

    async def describe(self):
        return Profile(name="builder", resumable=True)

    async def run(self, turn):
        plan = turn.load(json.loads) if turn.recovers else {"steps": turn.text.split(), "done": []}

        def snapshot():
            return json.dumps(plan).encode()

        for position in range(len(plan["done"]), len(plan["steps"])):
            step, call_id = plan["steps"][position], str(position)
            checkpoint = partial(turn.checkpoint, snapshot)
            if call_id in turn.interrupted and step not in ("remote", "crash"):
                result = f"{step}?"
            else:
                await checkpoint(starting=call_id)
                turn.add_usage(Usage(10, 1, 1))
                result = await self._do(step, call_id, turn)
            plan["done"].append(result)
            await checkpoint(ended=call_id)
        turn.save(snapshot())
        yield Answer(" ".join(plan["done"]))

    async def _do(self, step, call_id, turn):
        self._clerk.note(step)
        match step:
            case "hold":
                await self._clerk.hold("")
            case "crash":
                os._exit(1)
            case "attach":
                turn.attach(File("plan.txt", b"plan"))
            case "token":
                return turn.token
            case "remote":
                return (await self._remote.call("hold", call_id=call_id)).text
        return step
