"""Every framework calls every framework, over real sockets.

A test that takes `pair` is a scenario: it runs in every pair, and is a row of the printed grid.
"""

from contextlib import ExitStack
from itertools import product
from threading import Barrier

import pytest

from any2a import Directory, RemoteAgent, State
from any2a.testing import Call, Fail, Hold
from any2a.testing.contract.approvals import DESKS, LAMPS, approvals_in
from any2a.testing.contract.questions import ask_user
from any2a.testing.contract.stage import repeat_results
from any2a.testing.contract.wire import PATIENCE, answer_of, state_of
from tests.frameworks import NAMES
from tests.matrix import grid
from tests.matrix.town import Town, framework

# Its own runner cannot pause, so outside a server its remote_tool denies every approval.
CANNOT_PAUSE_NATIVELY = {"semantic_kernel"}


@pytest.fixture(scope="module")
def whole_town():
    with ExitStack() as cleanup:
        yield Town(cleanup)


@pytest.fixture
def town(whole_town):
    whole_town.reset()
    yield whole_town
    assert whole_town.desk_model.errors + whole_town.clerk_model.errors == []


@pytest.fixture(params=list(product(NAMES, NAMES)), ids="-calls-".join)
def pair(request, town, record_property):
    scenario = request.function.__name__.removeprefix("test_").replace("_", " ")
    line = request.function.__code__.co_firstlineno
    record_property(grid.PROPERTY, (line, scenario, *request.param))
    return town.pair(*request.param)


def pass_on(request):
    """A model that hands each message to its one tool, and answers with the result."""
    [tool] = request.tools
    return repeat_results(request) or Call(tool, message=request.prompt)


def count_stock(request):
    return repeat_results(request) or Call("check_stock", sku=request.prompt)


def order(request):
    return repeat_results(request) or Call("place_order", sku=request.prompt, quantity=2)


def test_answer(pair):
    pair.play(desk=pass_on, clerk=count_stock)

    reply = pair.desk.ask("LAMP")

    assert reply.state == State.COMPLETED and reply.text.count("41 of LAMP") == 1
    assert pair.shop.checked == ["LAMP"]


def test_memory(pair):
    pair.play(desk=pass_on, clerk=lambda request: " + ".join(request.texts("user")))

    ada, ben = pair.desk.ask("I am Ada"), pair.desk.ask("I am Ben")
    again = pair.desk.ask("Who am I", after=ada)

    assert "I am Ada + Who am I" in again.text
    assert "Ben" not in again.text and "Ada" not in ben.text


def test_failure(pair):
    pair.play(desk=pass_on, clerk=[Fail(500, "password=hunter2"), "Back again."])

    told = pair.desk.ask("Hello")

    assert "failed" in told.text and "hunter2" not in told.text
    assert "Back again." in pair.desk.ask("Hello", after=told).text


def test_approval(pair):
    pair.play(desk=pass_on, clerk=order)

    waiting = pair.desk.ask("LAMP")
    assert list(approvals_in(waiting)) == ["LAMP"] and not pair.shop.orders
    # The model has had no chance to approve in a person's place.
    assert len(pair.desk_model.requests) == 1
    done = pair.desk.ask("yes", after=waiting)

    assert "Ordered 2 of LAMP" in done.text and done.task_id == waiting.task_id
    assert pair.shop.orders == [("LAMP", 2)]


def test_denial(pair):
    pair.play(desk=pass_on, clerk=[LAMPS, "Then I will not."])

    done = pair.desk.ask("no", after=pair.desk.ask("Order lamps"))

    assert done.state == State.COMPLETED and "Then I will not." in done.text
    assert not pair.shop.orders


def test_two_pauses(pair):
    pair.play(desk=pass_on, clerk=[[LAMPS, DESKS], LAMPS, "Restocked."])

    first = pair.desk.ask("Restock")
    ids = approvals_in(first)
    second = pair.desk.ask(answers={ids["LAMP"]: False, ids["DESK"]: True}, after=first)
    assert list(approvals_in(second)) == ["LAMP"] and pair.shop.orders == [("DESK", 1)]
    done = pair.desk.ask("yes", after=second)

    assert "Restocked." in done.text
    assert pair.shop.orders == [("DESK", 1), ("LAMP", 2)]


def test_change_of_mind(pair):
    pair.play(desk=[pass_on, Call("clerk", message="yes"), pass_on], clerk=[LAMPS, "Yes to what?"])

    done = pair.desk.ask("Forget it", after=pair.desk.ask("Order lamps"))

    # Not even the model's own "yes" reaches the approval that the person left open.
    assert "Yes to what?" in done.text
    assert not pair.shop.orders


def test_cancel_working(pair):
    hold = Hold()
    pair.play(desk=pass_on, clerk=[count_stock, ["So far ", hold], "Still here."])
    task = pair.desk.begin("LAMP")
    assert hold.reached.wait(PATIENCE)

    assert state_of(pair.desk.cancel(task["id"])) == "canceled"

    assert hold.closed.wait(PATIENCE)
    pair.clerk.wait_for(pair.shop.last_checked_in, "canceled")
    assert "Still here." in answer_of(pair.desk.send("Hello", contextId=task["contextId"]))


def test_cancel_waiting(pair):
    pair.play(desk=pass_on, clerk=[count_stock, LAMPS, "Yes to what?"])
    task = pair.desk.send("LAMP")
    assert state_of(task) == "input-required"

    assert state_of(pair.desk.cancel(task["id"])) == "canceled"

    pair.clerk.wait_for(pair.shop.last_checked_in, "canceled")
    assert "Yes to what?" in answer_of(pair.desk.send("yes", contextId=task["contextId"]))
    assert not pair.shop.orders


def test_question(pair):
    pair.play(desk=pass_on, clerk=[lambda r: ask_user(r, "Which warehouse?"), repeat_results])

    asked = pair.desk.ask("Ship it")
    done = pair.desk.ask("Lyon", after=asked)

    # The desk's model gets the question, and its next call goes to the task that waits.
    assert asked.state == State.COMPLETED and "Which warehouse?" in asked.text
    assert "Lyon" in done.text
    assert pair.clerk_model.requests[-1].texts("user") == ["Ship it"]


def test_sign_in(pair):
    pair.play(desk=pass_on, clerk=lambda request: repeat_results(request) or Call("balance"))

    waiting = pair.desk.ask("My balance")
    pair.shop.signed_in = True
    done = pair.desk.ask("Done", after=waiting)

    assert waiting.state == State.AUTH_REQUIRED and "Sign in at the kiosk." in waiting.text
    assert "120 euros" in done.text and done.task_id == waiting.task_id
    assert pair.clerk_model.requests[-1].texts("user")[0] == "My balance"


BOTH_AT_ONCE = [Call("clerk", message="LAMP"), Call("clerk", message="DESK")]


def results_by_item(request):
    """Each result, under the item that its own call asked about."""
    calls = [call for message in request.messages for call in message.get("tool_calls") or ()]
    results = {
        message.get("tool_call_id"): str(message.get("content")) for message in request.messages
    }
    return {
        item: results[call["id"]]
        for item in ("LAMP", "DESK")
        for call in calls
        if item in call["function"]["arguments"]
    }


def test_parallel_calls(pair):
    together = Barrier(2, timeout=PATIENCE)

    def count_together(request):
        together.wait()
        return count_stock(request)

    pair.play(desk=[BOTH_AT_ONCE, "Counted."], clerk=count_together)

    assert pair.desk.ask("Count both").text == "Counted."

    results = results_by_item(pair.desk_model.requests[-1])
    assert "41 of LAMP" in results["LAMP"] and "DESK" not in results["LAMP"]
    assert "41 of DESK" in results["DESK"] and "LAMP" not in results["DESK"]


def test_parallel_approvals(pair):
    def order_and_report(request):
        return f"{request.prompt}: {request.results[0]}" if request.results else order(request)

    pair.play(desk=[BOTH_AT_ONCE, "Settled."], clerk=order_and_report)

    reply, asked = pair.desk.ask("Order both"), []
    while reply.requests:
        ids = approvals_in(reply)
        asked += ids
        reply = pair.desk.ask(answers={id: sku == "DESK" for sku, id in ids.items()}, after=reply)

    results = results_by_item(pair.desk_model.requests[-1])
    assert sorted(asked) == ["DESK", "LAMP"] and pair.shop.orders == [("DESK", 2)]
    assert "Ordered 2 of DESK" in results["DESK"]
    assert "LAMP: " in results["LAMP"] and "Ordered" not in results["LAMP"]


class TestOneChainThroughEveryFramework:
    @pytest.fixture(scope="class")
    @staticmethod
    def head(whole_town):
        agent = whole_town.clerk(NAMES[0])
        for name in NAMES[1:]:
            remote = RemoteAgent(agent.server.url)
            agent = whole_town.serve(whole_town.desk_agent(name, remote, called=f"{name}_desk"))
        return agent

    @pytest.fixture(autouse=True)
    def desks_pass_messages_on(self, town):
        town.desk_model.play(pass_on)

    @pytest.mark.parametrize(("decision", "orders"), [("yes", [("LAMP", 2)]), ("no", [])])
    def test_a_decision_reaches_the_far_end(self, town, head, decision, orders):
        town.clerk_model.play([LAMPS, "As decided."])

        waiting = head.ask("Order lamps")
        assert list(approvals_in(waiting)) == ["LAMP"] and not town.shop.orders
        done = head.ask(decision, after=waiting)

        assert "As decided." in done.text and town.shop.orders == orders
        assert len(town.desk_model.requests) == 2 * (len(NAMES) - 1)

    def test_cancel_reaches_the_far_end(self, town, head):
        hold = Hold()
        town.clerk_model.play([hold])
        task = head.begin("Take your time")
        assert hold.reached.wait(PATIENCE)

        head.cancel(task["id"])

        assert hold.closed.wait(PATIENCE)

    def test_a_sign_in_climbs_from_the_far_end(self, town, head):
        town.clerk_model.play([Call("balance"), Call("balance"), repeat_results])

        waiting = head.ask("My balance")
        town.shop.signed_in = True

        assert waiting.state == State.AUTH_REQUIRED and "Sign in at the kiosk." in waiting.text
        assert "120 euros" in head.ask("Done", after=waiting).text


@pytest.mark.parametrize("caller", NAMES)
class TestEachCaller:
    @pytest.fixture
    def clerk_url(self, town, caller):
        """A clerk of the next framework along."""
        return town.clerk(NAMES[NAMES.index(caller) - 1]).server.url

    async def test_its_own_runner_gets_answers_and_memory(self, town, caller, clerk_url):
        town.desk_model.play(pass_on)
        town.clerk_model.play(lambda request: " + ".join(request.texts("user")))
        agent = town.desk_agent(caller, RemoteAgent(clerk_url))

        _, again = await framework(caller).run_natively(agent, ["I am Ada", "Who am I"])
        [stranger] = await framework(caller).run_natively(agent, ["Who is this"])

        assert "I am Ada + Who am I" in again
        assert "Who is this" in stranger and "Ada" not in stranger

    @pytest.mark.parametrize("decide", [True, False])
    async def test_its_own_runner_pauses_for_an_approval(self, town, caller, clerk_url, decide):
        town.desk_model.play(pass_on)
        town.clerk_model.play(order)
        agent = town.desk_agent(caller, RemoteAgent(clerk_url))
        approved = decide and caller not in CANNOT_PAUSE_NATIVELY

        [answer] = await framework(caller).run_natively(agent, ["LAMP"], decide)

        assert town.shop.orders == ([("LAMP", 2)] if approved else [])
        assert answer and ("Ordered 2 of LAMP" in answer) == approved

    def test_an_approval_climbs_through_a_directory(self, town, caller, clerk_url):
        def weather(text: str) -> str:
            """Tells the forecast."""
            return "Rain."

        directory = Directory([town.serve(weather).server.url, clerk_url], timeout=PATIENCE)
        desk = town.serve(town.desk_agent(caller, directory))
        town.clerk_model.play(order)
        town.desk_model.play(
            [
                Call("ask_agent", agent="order from the supplier", message="LAMP"),
                Call("ask_agent", agent="weather", message="Tomorrow?"),
                lambda request: " | ".join(request.texts("tool")),
            ]
        )

        waiting = desk.ask("Order lamps, then check the weather")
        assert list(approvals_in(waiting)) == ["LAMP"] and not town.shop.orders
        done = desk.ask("yes", after=waiting)

        assert "Ordered 2 of LAMP" in done.text and "Rain." in done.text
        assert town.shop.orders == [("LAMP", 2)]
