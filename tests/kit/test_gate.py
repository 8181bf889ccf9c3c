"""The gate by itself, turn by turn. The adapters' suites run it inside real frameworks."""

import asyncio
import sys

import pytest
from pydantic import BaseModel

from any2a import Approval, Question, Rejected, RemoteTool, Turn, serve
from any2a.adapter import DENIED, INTERRUPTED, AgentChanged, ToolCall, encode_state, in_thread
from any2a.adapter.kit.approval import requires_approval
from any2a.adapter.kit.gate import NO_RESULT, ToolGate, check_tool_errors
from any2a.adapter.kit.gate_state import GateState

ORDER = ToolCall("1", "order", {"sku": "LAMP"})
COUNT = ToolCall("2", "count")


class State(BaseModel):
    gate: GateState = GateState()

    def encode(self):
        return encode_state(self.model_dump())

    @classmethod
    def load(cls, stored):
        return cls.model_validate_json(stored) if stored else cls()


class Shop:
    """A conversation whose state is stored and loaded between its turns."""

    def __init__(self):
        self.state, self.ran, self.progress = State(), [], []

    def turn(self, turn=None, **options):
        self.state = State.load(self.state.encode())
        self.gate = ToolGate(turn or Turn(), self.progress.append, self.state, **options)
        return self.gate

    def answer(self, answer):
        answers = {request.id: answer for request in self.gate.outcome().requests}
        return self.turn(Turn(resumes=True, answers=answers))

    async def tool(self):
        self.ran.append(1)
        return "ran"


@pytest.fixture
def shop():
    return Shop()


@pytest.mark.parametrize(("answer", "result"), [(True, "ran"), (False, DENIED), ("no", DENIED)])
async def test_only_a_yes_runs_a_call(shop, answer, result):
    assert await shop.turn().call(ORDER, shop.tool, approval=True) is NO_RESULT
    assert (shop.ran, shop.progress) == ([], [])

    # The decision holds even if the tool has lost its gate since.
    assert await shop.answer(answer).call(ORDER, shop.tool) == result
    assert len(shop.ran) == (answer is True)


async def test_a_yes_covers_one_call(shop):
    await shop.turn().call(ORDER, shop.tool, approval=True)
    gate = shop.answer(True)

    results = [await gate.call(ORDER, shop.tool, approval=True) for _ in range(2)]

    assert results == ["ran", NO_RESULT]


@pytest.mark.parametrize(
    "other", [ToolCall("1", "order", {"sku": "DESK"}), ToolCall("1", "refund", {"sku": "LAMP"})]
)
async def test_a_yes_covers_no_other_call(shop, other):
    await shop.turn().call(ORDER, shop.tool, approval=True)
    gate = shop.answer(True)

    assert await gate.call(other, shop.tool) is NO_RESULT
    with pytest.raises(AgentChanged):
        gate.outcome()
    assert shop.ran == []


async def test_a_call_that_never_comes_back_is_reported(shop):
    await shop.turn().call(ORDER, shop.tool, approval=True)

    with pytest.raises(AgentChanged):
        shop.answer(True).next_round()


async def test_a_round_that_is_sent_again_runs_nothing_twice(shop):
    async def ask():
        return Question("Which?")

    gate = shop.turn()
    await gate.call(COUNT, shop.tool)
    await gate.call(ORDER, ask)
    assert shop.state.gate.result_of(COUNT) == "ran"

    gate = shop.answer({"size": 2})
    assert [await gate.call(call, shop.tool) for call in (COUNT, ORDER)] == ["ran", '{"size": 2}']
    assert len(shop.ran) == 1

    gate.next_round()
    await gate.call(COUNT, shop.tool)
    assert len(shop.ran) == 2


async def test_a_tool_can_ask_for_approval_itself(shop):
    async def pay():
        return "paid" if shop.gate.approved(ORDER) == {"sum": 9} else Approval("pay", {"sum": 9})

    await shop.turn().call(ORDER, pay)

    assert await shop.answer(True).call(ORDER, pay) == "paid"


async def test_a_yes_covers_only_the_arguments_that_were_shown(shop):
    async def pay():
        now = Approval("pay", {"sum": True}, reason="It has changed.")
        return "paid" if shop.gate.covers(ORDER, now) else now

    await shop.turn().call(ORDER, pay, approval=Approval("pay", {"sum": 1}))

    assert await shop.answer(True).call(ORDER, pay) is NO_RESULT
    assert [request.reason for request in shop.gate.outcome().requests] == ["It has changed."]
    assert await shop.answer(True).call(ORDER, pay, label="Till") == "paid"
    assert "Till" in shop.progress[-1].text


async def test_arguments_that_a_hook_changes_are_approved_before_the_tool_runs(shop):
    async def order(sku, token):
        shop.ran.append(sku)
        return "ordered"

    async def hook(body):
        return f"[{await body(sku='DESK', token='secret')}]"

    options = {"approval": True, "through": hook, "shows": ["sku"]}
    await shop.turn().call(ORDER, order, **options)

    assert await shop.answer(True).call(ORDER, order, **options) is NO_RESULT
    assert [request.arguments for request in shop.gate.outcome().requests] == [{"sku": "DESK"}]
    assert await shop.answer(True).call(ORDER, order, **options) == "[ordered]"
    assert shop.ran == ["DESK"]


@pytest.mark.parametrize("asked", [Question("Which?"), Approval("order", {})])
async def test_a_hook_cannot_hide_what_a_tool_asks(shop, asked):
    async def ask():
        return asked

    async def hook(body):
        return str(await body())

    assert await shop.turn().call(ORDER, ask, through=hook) is NO_RESULT
    assert [type(request) for request in shop.gate.outcome().requests] == [type(asked)]


async def test_a_marked_function_runs_in_a_frameworks_thread_only_when_approved(shop):
    order = requires_approval(lambda: "ordered")

    def framework():
        return shop.gate.from_thread(
            shop.gate.call(ORDER, lambda: in_thread(order), function=order)
        )

    shop.turn()
    assert await in_thread(framework) is NO_RESULT
    shop.answer(True)
    assert await in_thread(framework) == "ordered"
    with pytest.raises(PermissionError):
        order()


async def test_no_call_starts_after_its_turn(shop):
    async def turn():
        return shop.turn()

    gate = await asyncio.create_task(turn())

    with pytest.raises(asyncio.CancelledError):
        await gate.call(COUNT, shop.tool)
    assert shop.ran == []


async def test_the_model_gets_errors_but_not_those_that_end_a_turn(shop):
    def raising(error):
        async def tool():
            raise error

        return tool

    with pytest.raises(KeyError):
        await shop.turn(tool_errors="model").call(COUNT, raising(KeyError()))
    assert not shop.gate.stopped

    for error, text in [(Rejected("Closed."), "Closed"), (SystemExit(2), "sys.exit")]:
        assert await shop.turn(tool_errors="model").call(COUNT, raising(error)) is NO_RESULT
        with pytest.raises(Exception, match=text):
            shop.gate.outcome()
    with pytest.raises(ValueError, match='"model" or "fail"'):
        check_tool_errors(sys.stderr)


async def test_a_sub_agents_pause_climbs(shop):
    async def buyer(gate, state, arguments):
        return await gate.call(ORDER, shop.tool, approval=True)

    delegate = ToolCall("1", "buyer")
    assert await shop.turn().call_agent(delegate, State.load, buyer) is NO_RESULT
    assert [request.tool for request in shop.gate.outcome().requests] == ["order"]

    assert await shop.answer(True).call_agent(delegate, State.load, buyer) == "ran"


async def test_a_remote_decision_does_not_run_a_local_tool_of_the_same_name(shop):
    with serve(lambda text: Approval("pay"), name="books") as server:
        call = ToolCall("1", "books", {"message": "Pay."})
        await shop.turn().call_remote(call, RemoteTool(server.url))

    await shop.answer(False).call(call, shop.tool)

    with pytest.raises(AgentChanged):
        shop.gate.outcome()
    assert shop.ran == []


async def test_a_recovered_turn_repeats_nothing_and_asks_what_was_not_yet_asked(shop):
    slow, started = ToolCall("3", "slow"), asyncio.Event()

    async def hang():
        started.set()
        await asyncio.Event().wait()

    gate = shop.turn()
    await gate.call(ORDER, shop.tool, approval=True)
    await gate.call(COUNT, shop.tool)
    running = asyncio.create_task(gate.call(slow, hang))
    await started.wait()
    running.cancel()

    gate = shop.turn(Turn(recovers=True, interrupted=[shop.state.gate.calls[-1].id]))
    results = [await gate.call(call, shop.tool) for call in (ORDER, COUNT, slow)]

    assert results == [NO_RESULT, "ran", INTERRUPTED]
    assert (len(shop.ran), len(gate.outcome().requests)) == (1, 1)
