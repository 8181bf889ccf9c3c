"""What each framework's adapter costs, with its OpenAI client and a scripted model."""

import base64
import random
from collections.abc import Iterable
from functools import partial
from uuid import uuid4

from any2a.testing import Call, ModelRequest, ScriptedModel
from benchmarks.agents import reply_to
from benchmarks.client import Client, WrongReply, last_question, new_question
from benchmarks.process import Server, running
from benchmarks.results import Figure, Finding, Ratio, Target
from benchmarks.rounds import BLOCKING, costs, one_by_one
from benchmarks.sizes import Sizes
from benchmarks.stores import SQLITE, Stores
from tests.frameworks import FRAMEWORKS

_TOOL_CALLS = 3
_IMAGE_BYTES = 4_000_000


def able(sizes: Sizes, *features: str) -> Iterable[str]:
    names = sizes.frameworks or FRAMEWORKS
    return (name for name in names if FRAMEWORKS[name].gaps.keys().isdisjoint(features))


def server(label: str, app: str, framework: str, model: ScriptedModel, **options: object) -> Server:
    return Server(
        label,
        f"frameworks:{app}",
        environment=FRAMEWORKS[framework].environment,
        framework=framework,
        model_url=model.url,
        **options,
    )


def answer(request: ModelRequest) -> str | Call:
    done = len(request.texts("tool"))
    if done < _TOOL_CALLS and any(name.endswith("look_up") for name in request.tools):
        return Call("look_up", shelf=done)
    return reply_to(last_question("\n".join(request.texts("user"))))


def image_part(size: int) -> dict[str, str]:
    picture = base64.b64encode(b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(size))
    return {"raw": picture.decode(), "filename": "shelf.png", "mediaType": "image/png"}


async def calls(sizes: Sizes, stores: Stores) -> list[Finding]:
    findings: list[Finding] = []
    for name in able(sizes):
        with ScriptedModel(answer) as model:
            async with running(
                server("any2a", "ours", name, model), server("bare Starlette", "bare", name, model)
            ) as both:
                ours, bare = await costs(
                    name,
                    [(each, BLOCKING) for each in both],
                    rounds=sizes.rounds,
                    calls=sizes.model_calls,
                    warm_up=sizes.model_calls,
                )
        title = f"CPU per call, {name}"
        findings.append(Ratio(title, ours.cpu, bare.cpu, Target("at most", 1.4), "frameworks"))
    return findings


async def durable(sizes: Sizes, stores: Stores) -> list[Finding]:
    findings: list[Finding] = []
    for name in able(sizes, "durable"):
        with ScriptedModel(answer) as model:
            make = partial(server, app="ours", framework=name, model=model, tools=True)
            async with running(
                make("durable", store=stores.new(SQLITE), durable=True),
                make("not durable", store=stores.new(SQLITE)),
            ) as both:
                dear, plain = await costs(
                    name,
                    [(each, BLOCKING) for each in both],
                    rounds=sizes.rounds,
                    calls=max(sizes.model_calls // 4, 1),
                    warm_up=max(sizes.model_calls // 4, 1),
                )
        title = f"CPU of a turn with three tools, {name}"
        findings.append(Ratio(title, dear.cpu, plain.cpu, Target("at most", 1.5), "frameworks"))
    return findings


async def long_conversations(sizes: Sizes, stores: Stores) -> list[Finding]:
    return [await _late_turn(name, sizes, stores) for name in able(sizes)]


async def _late_turn(name: str, sizes: Sizes, stores: Stores) -> Ratio:
    context_id, lengths = uuid4().hex, {}

    async def ask(client: Client) -> float:
        took = await client.ask(context_id)
        lengths[client] = len(model.requests.pop().texts("user"))
        return took

    with ScriptedModel(answer) as model:
        async with running(
            server("any2a", "ours", name, model, store=stores.new(SQLITE)),
            server("alone", "alone", name, model),
        ) as both:
            sides = [(each, one_by_one(ask)) for each in both]
            ours, alone = await costs(
                name, sides, rounds=sizes.rounds, calls=2, warm_up=sizes.turns - sizes.rounds
            )
    if len(set(lengths.values())) > 1:
        raise WrongReply(f"The two sides remembered {list(lengths.values())} turns.")
    title = f"CPU of turn {sizes.turns}, {name}"
    return Ratio(title, ours.cpu, alone.cpu, Target("at most", 1.5), "frameworks")


async def images(sizes: Sizes, stores: Stores) -> list[Finding]:
    return [await _many_images(name, sizes, stores) for name in able(sizes, "images")]


async def _many_images(name: str, sizes: Sizes, stores: Stores) -> Ratio:
    image, (few, many), peaks = image_part(_IMAGE_BYTES), sizes.images, {}
    with ScriptedModel(answer) as model:
        ours = server("any2a", "ours", name, model, store=stores.new(SQLITE))
        async with running(ours):
            for sent in range(1, many + 1):
                text = new_question()
                await ours.client.send({"text": text}, reply_to(text), image)
                model.requests.clear()
                peaks[sent] = Figure(f"{sent} images", [ours.peak_mb()], "MB")
    title = f"Peak memory after more images, {name}"
    return Ratio(title, peaks[many], peaks[few], Target("at most", 1.25))
