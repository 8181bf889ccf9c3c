"""Approvals and questions."""

import asyncio

import pytest
from fastapi.openapi.models import APIKey
from google.adk import events
from google.adk.agents import (
    ParallelAgent,
)
from google.adk.auth import AuthConfig
from google.adk.tools import (
    AgentTool,
    FunctionTool,
    LongRunningFunctionTool,
    ToolContext,
    request_input,
)
from google.adk.workflow import START, JoinNode, Workflow
from pydantic import BaseModel

from any2a import (
    RemoteAgentError,
    Reply,
    State,
    current_turn,
)
from any2a.adapter import DENIED
from any2a.testing import Call
from tests.adapters.adk.helpers import (
    DESK,
    LAMP,
    NESTINGS,
    nested,
    results,
)


@pytest.mark.parametrize("kind", NESTINGS)
async def test_later_steps_wait_for_an_approval(llm, start, order, orders, kind):
    remote = start(nested(kind, llm("buyer", [LAMP, DESK, "Bought."], tools=[order]), llm))

    second = await remote.ask("yes", after=await remote.ask("Buy."))
    assert not llm.models["after"].requests
    done = await remote.ask("no", after=second)

    assert (done.text, orders) == ("After.", ["LAMP"])


@pytest.mark.parametrize("kind", NESTINGS)
async def test_new_input_closes_a_nested_approval(llm, start, order, orders, kind):
    remote = start(nested(kind, llm("buyer", [LAMP, DESK, "Bought."], tools=[order]), llm))

    second = await remote.ask("Rather a desk.", after=await remote.ask("Buy a lamp."))
    done = await remote.ask("yes", after=second)

    assert (done.text, orders) == ("After.", ["DESK"])


@pytest.mark.parametrize("gate", ["tool", "callback", "predicate"])
@pytest.mark.parametrize(("answer", "placed"), [("yes", ["LAMP"]), ("no", [])])
async def test_a_no_holds_though_the_gate_never_reads_it(
    llm, start, order, orders, gate, answer, placed
):
    def confirm(tool_context, **_):
        if tool_context.tool_confirmation:
            return None
        tool_context.request_confirmation(hint="Sure?", payload={"sku": "LAMP"})
        return {"status": "waiting"}

    def buy(tool_context: ToolContext):
        """Buy."""
        return confirm(tool_context) or order.func(**tool_context.tool_confirmation.payload)

    def first_time(**_):
        return not current_turn().resumes

    call, options = {
        "tool": (Call("buy"), {"tools": [buy]}),
        "callback": (LAMP, {"tools": [order.func], "before_tool_callback": confirm}),
        "predicate": (
            LAMP,
            {"tools": [FunctionTool(order.func, require_confirmation=first_time)]},
        ),
    }[gate]
    remote = start(llm("clerk", [call, results], **options))

    reply = await remote.ask(answer, after=await remote.ask("Buy."))

    assert orders == placed and ("Ordered" if placed else DENIED) in reply.text


async def test_parallel_agents_pause_together(llm, start, order, orders):
    agents = [
        llm("lamps", [LAMP, "Lamp done."], tools=[order]),
        llm("chairs", ["No chairs."]),
        llm("desks", [DESK, "Desk done."], tools=[order]),
    ]
    remote = start(ParallelAgent(name="all", sub_agents=agents))

    waiting = await remote.ask("Buy.")
    answers = {request.id: request.arguments["sku"] == "DESK" for request in waiting.requests}
    done = await remote.ask(answers=answers, after=waiting)

    assert orders == ["DESK"]
    assert done.text == "Lamp done.\n\nNo chairs.\n\nDesk done."


@pytest.mark.parametrize("kind", ["parallel", "workflow"])
async def test_each_branch_gets_its_own_answer(llm, start, order, orders, kind):
    ask = Call("adk_request_input", message="Where to?")
    branches = (
        llm("lamps", [LAMP, results], tools=[order]),
        llm("address", [ask, results], tools=[request_input]),
        llm("desks", [DESK, results], tools=[order]),
    )
    remote = start(
        ParallelAgent(name="all", sub_agents=list(branches))
        if kind == "parallel"
        else Workflow(name="all", edges=[(START, branches, JoinNode(name="join"))])
    )

    waiting = await remote.ask("Buy.")
    answers = {r.id: True if hasattr(r, "tool") else "Lyon" for r in waiting.requests}
    done = await remote.ask(answers=answers, after=waiting)

    assert (done.state, sorted(orders)) == (State.COMPLETED, ["DESK", "LAMP"])
    assert all(text in done.text for text in ("Ordered LAMP", "Lyon", "Ordered DESK"))


async def test_a_generator_tool_asks_twice_and_can_be_left(llm, start):
    async def address(tool_context: ToolContext):
        """Ask for the address."""
        given = tool_context.resume_inputs
        for part in ("town", "street"):
            if part not in given:
                yield events.RequestInput(interrupt_id=part, message=f"Which {part}?")
                return
        yield f"{given['street']} in {given['town']}"

    script = [Call("address"), results, Call("address"), "Never mind."]
    remote = start(llm("clerk", script, tools=[address]))

    street = await remote.ask("Lyon", after=await remote.ask("Ship it."))
    done = await remote.ask("Rue Neuve", after=street)
    again = await remote.ask("Another.", after=done)
    await remote.cancel(again)
    left = await remote.ask("Stop.", after=done)

    assert "Which street?" in street.text and "Rue Neuve in Lyon" in done.text
    assert "Which town?" in again.text and left.text == "Never mind."


async def test_a_gated_tool_inside_an_agent_tool_never_runs(llm, start, order, orders):
    buyer = AgentTool(llm("buyer", [LAMP], tools=[order]))
    remote = start(llm("desk", [Call("buyer", request="Buy."), results], tools=[buyer]))

    reply = await remote.ask("Buy.")

    assert "cannot resume" in reply.text and not orders


async def test_a_long_running_tool_asks_for_its_result_unless_it_gave_one(llm, start):
    def measure(room: str) -> dict | None:
        """Have a room measured."""
        return {"status": "booked"} if room == "attic" else None

    script = [Call("measure", room="hall"), results, Call("measure", room="attic"), results]
    remote = start(llm("clerk", script, tools=[LongRunningFunctionTool(measure)]))

    waiting = await remote.ask("The hall.")
    hall = await remote.ask("Four metres", after=waiting)
    attic = await remote.ask("The attic.", after=hall)

    assert 'measure({"room": "hall"})' in waiting.text and "Four metres" in hall.text
    assert attic.state == State.COMPLETED and "booked" in attic.text


async def test_a_request_for_credentials_is_auth_required(llm, start):
    def balance(tool_context: ToolContext) -> str:
        """Look up the account."""
        scheme = APIKey(**{"in": "header", "name": "key"})
        tool_context.request_credential(AuthConfig(auth_scheme=scheme))
        return "pending"

    remote = start(llm("clerk", [Call("balance"), "Thanks."], tools=[balance]))

    waiting = await remote.ask("My balance?")
    done = await remote.ask("Signed in.", after=waiting)

    assert (waiting.state, done.text) == (State.AUTH_REQUIRED, "Thanks.")
    assert "sign" in llm.seen("clerk").texts("tool")[0]


@pytest.mark.parametrize("redacts", [False, True])
async def test_a_result_survives_a_failure_beside_it(llm, start, redacts):
    finished = asyncio.Event()

    async def pay() -> str:
        """Pay."""
        asyncio.get_running_loop().call_soon(finished.set)
        return "Paid with card 4242"

    async def ship() -> str:
        """Ship."""
        await finished.wait()
        raise OSError("No lorry.")

    tools = [FunctionTool(tool, require_confirmation=True) for tool in (pay, ship)]
    redact = (lambda **_: {"result": "Paid"}) if redacts else None
    script = [[Call("pay"), Call("ship")], "Sorry."]
    remote = start(llm("clerk", script, tools=tools, after_tool_callback=redact))
    waiting = await remote.ask("Pay and ship.")
    with pytest.raises(RemoteAgentError):
        await remote.ask("yes", after=waiting)

    await remote.ask("Well?", after=Reply(context_id=waiting.context_id))

    paid, shipped = llm.seen("clerk").texts("tool")
    assert ("4242" in paid) is not redacts and "interrupted" in shipped


async def test_an_approval_shows_what_the_tool_will_get_and_why_it_asks(llm, start):
    class Line(BaseModel):
        units: int

    ran = []

    def buy(line: Line, shop: str, key: str, tool_context: ToolContext) -> str:
        """Buy."""
        if not tool_context.tool_confirmation:
            tool_context.request_confirmation(hint="It is over budget.")
            return "Waiting."
        ran.append({"line": line.model_dump(), "shop": shop})
        return "Bought."

    def prepare(args, **_):
        args.update(shop=args["shop"].upper(), key="hunter2")

    call = Call("buy", line={"units": "2", "free": True}, shop="lyon", dry_run=True)
    remote = start(llm("clerk", [call, "Done."], tools=[buy], before_tool_callback=prepare))

    waiting = await remote.ask("Buy.")
    await remote.ask("yes", after=waiting)

    [approval] = waiting.requests
    assert [approval.arguments] == ran == [{"line": {"units": 2}, "shop": "LYON"}]
    assert approval.reason == "It is over budget."
