"""Every framework calls every framework, over real sockets.

A test that takes `pair` is a scenario, and is counted in the printed grid. `plan` picks its pairs.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from any2a import State
from any2a.testing import Call, Fail, Hold
from any2a.testing.contract.approvals import DESKS, LAMPS, approvals_in
from any2a.testing.contract.hops import SHEET, holds_no_bytes
from any2a.testing.contract.questions import ask_user
from any2a.testing.contract.shop import RECEIPT
from any2a.testing.contract.stage import calls_with_results, repeat_results
from any2a.testing.contract.usage import cost_of
from any2a.testing.contract.wire import PATIENCE, answer_of, authors_of_progress, state_of
from tests.matrix.scripts import count_stock, order, pass_on

scenario = pytest.mark.scenario
APPROVALS = {"caller": ["approvals"], "remote": ["approvals"]}


@scenario(every_pair=True)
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


@scenario(**APPROVALS, every_pair=True)
def test_approval(pair):
    pair.play(desk=pass_on, clerk=order)

    waiting = pair.desk.ask("LAMP")
    assert list(approvals_in(waiting)) == ["LAMP"] and not pair.shop.orders
    # The model has had no chance to approve in a person's place.
    assert len(pair.desk_model.requests) == 1
    done = pair.desk.ask("yes", after=waiting)

    assert "Ordered 2 of LAMP" in done.text and done.task_id == waiting.task_id
    assert pair.shop.orders == [("LAMP", 2)]


@scenario(**APPROVALS)
def test_denial(pair):
    pair.play(desk=pass_on, clerk=[LAMPS, "Then I will not."])

    done = pair.desk.ask("no", after=pair.desk.ask("Order lamps"))

    assert done.state == State.COMPLETED and "Then I will not." in done.text
    assert not pair.shop.orders


@scenario(**APPROVALS)
def test_two_pauses(pair):
    pair.play(desk=pass_on, clerk=[[LAMPS, DESKS], LAMPS, "Restocked."])

    first = pair.desk.ask("Restock")
    ids = approvals_in(first)
    second = pair.desk.ask(answers={ids["LAMP"]: False, ids["DESK"]: True}, after=first)
    assert list(approvals_in(second)) == ["LAMP"] and pair.shop.orders == [("DESK", 1)]
    done = pair.desk.ask("yes", after=second)

    assert "Restocked." in done.text
    assert pair.shop.orders == [("DESK", 1), ("LAMP", 2)]


@scenario(**APPROVALS)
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


@scenario(**APPROVALS)
def test_cancel_waiting(pair):
    pair.play(desk=pass_on, clerk=[count_stock, LAMPS, "Yes to what?"])
    task = pair.desk.send("LAMP")
    assert state_of(task) == "input-required"

    assert state_of(pair.desk.cancel(task["id"])) == "canceled"

    pair.clerk.wait_for(pair.shop.last_checked_in, "canceled")
    assert "Yes to what?" in answer_of(pair.desk.send("yes", contextId=task["contextId"]))
    assert not pair.shop.orders


@scenario(remote=["questions"])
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
    pair.shop.sign_in()
    done = pair.desk.ask("Done", after=waiting)

    assert waiting.state == State.AUTH_REQUIRED and "Sign in at the kiosk." in waiting.text
    assert "120 euros" in done.text and done.task_id == waiting.task_id
    assert pair.clerk_model.requests[-1].texts("user")[0] == "My balance"


BOTH_AT_ONCE = [Call("clerk", message="LAMP"), Call("clerk", message="DESK")]


def results_by_item(request):
    """Each result, under the item that its own call asked about."""
    return {json.loads(call)["message"]: result for call, result in calls_with_results(request)}


@scenario(caller=["parallel_calls"])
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


@scenario(**APPROVALS)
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


def test_files_and_data_down(pair):
    def book(name):
        return [Call("book_file", name=name), repeat_results]

    def send(name):
        return [Call("clerk", message="Book it", files=[name], data='{"year": 2031}'), "Sent."]

    pair.play(
        desk=["Got it.", *send(SHEET.name), *send("receipt-1.bin")],
        clerk=[*book(SHEET.name), *book("receipt-1.bin")],
    )

    given = pair.desk.ask("Keep this", files=[SHEET])
    booked = pair.desk.ask("Send the sheet", after=given)
    pair.desk.ask("Now send the receipt back", after=booked)

    assert [file.content for file in pair.shop.booked] == [SHEET.content, RECEIPT]
    assert [file.content for file in booked.files] == [RECEIPT]
    assert "2031" in pair.clerk_model.requests[0].prompt
    assert all(map(holds_no_bytes, pair.desk_model.requests + pair.clerk_model.requests))


def test_identity_down(pair):
    together = Barrier(2, timeout=PATIENCE)

    def pass_on_together(request):
        together.wait()
        return pass_on(request)

    pair.play(desk=pass_on_together, clerk=count_stock)
    tokens = {"LAMP": "token-of-ada", "DESK": "token-of-ben"}

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda sku: pair.desk.signed_in(tokens[sku]).ask(sku), tokens))

    assert pair.shop.tokens == tokens


@scenario(**APPROVALS)
def test_identity_of_a_decision(pair):
    pair.play(desk=pass_on, clerk=order)

    waiting = pair.desk.signed_in("stale").ask("LAMP")
    pair.desk.signed_in("renewed").ask("yes", after=waiting)

    assert pair.shop.tokens == {"LAMP": "renewed"}


def test_progress_up(pair):
    hold = Hold()
    pair.play(desk=pass_on, clerk=[count_stock, [hold, "Counted."]])

    events = []
    for event in pair.desk.stream("LAMP"):
        events.append(event)
        # The clerk ends only once the first caller has seen it work.
        if any(authors_of_progress([event]).values()):
            hold.release()

    [(note, agents)] = [each for each in authors_of_progress(events).items() if each[1]]
    assert "check_stock" in note and agents == ["clerk"]
    assert note not in pair.desk_model.requests[-1].transcript


@scenario(caller=["usage"], remote=["usage"])
def test_usage_up(pair):
    pair.play(desk=pass_on, clerk=count_stock)

    first = pair.desk.ask("LAMP")
    second = pair.desk.ask("DESK", after=first)

    assert first.usage == second.usage == cost_of(4)


@scenario(caller=["approvals", "usage"], remote=["approvals", "usage"])
def test_usage_across_a_pause(pair):
    pair.play(desk=pass_on, clerk=order)

    done = pair.desk.ask("yes", after=pair.desk.ask("LAMP"))

    assert done.usage == cost_of(4)
