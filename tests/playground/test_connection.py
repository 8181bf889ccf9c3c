"""Whatever becomes of the connection or the server, the page says what happened."""

import json
import time

import httpx
import pytest
from playwright.sync_api import expect

from any2a import serve
from tests.playground.clerk import clerk, go_on, heard, stopped
from tests.playground.network import Network
from tests.playground.page import answer, button, message_box, say

pytestmark = pytest.mark.needs("chromium")


@pytest.fixture
def network(blank_page, url):
    with Network(url) as network:
        blank_page.goto(network.url)
        expect(button(blank_page, "Send")).to_be_enabled()
        yield network


def wait_until_heard(page, turn):
    deadline = time.monotonic() + 30
    while turn not in heard:
        assert time.monotonic() < deadline
        page.wait_for_timeout(20)


def lose_the_reply(page, network, act, turn):
    network.loses_replies = True
    act()
    wait_until_heard(page, turn)
    network.cut()
    expect(answer(page)).to_contain_text("Trying again")


def test_a_message_and_an_approval_whose_replies_are_lost_each_run_once(blank_page, network):
    page = blank_page
    lose_the_reply(page, network, lambda: say(page, "order"), "order")
    network.mend()
    expect(button(page, "Approve")).to_be_enabled()
    lose_the_reply(page, network, button(page, "Approve").click, {"order": True})
    network.mend()

    expect(answer(page)).to_have_text('Got {"order": true}')
    expect(page.get_by_role("alert")).to_have_count(0)
    assert heard == ["order", {"order": True}]


def test_an_answer_arrives_after_the_network_was_down(blank_page, network):
    page = blank_page
    say(page, "slow")
    expect(answer(page)).to_contain_text("Let me look.")
    network.cut()
    expect(answer(page)).to_contain_text("Trying again")
    page.wait_for_timeout(2000)
    expect(button(page, "Cancel")).to_be_visible()

    network.mend()
    expect(answer(page)).not_to_contain_text("Trying again")
    go_on.set()
    expect(answer(page)).to_have_text("Using check_stockThree left.")
    assert heard == ["slow"]


@pytest.mark.usefixtures("tab_with_clock")
def test_a_stream_that_falls_silent_is_given_up(blank_page, network):
    page = blank_page
    say(page, "slow")
    expect(answer(page)).to_contain_text("Let me look.")
    network.hang()
    go_on.set()
    page.clock.fast_forward(46_000)
    expect(answer(page)).to_contain_text("Three left.")


@pytest.mark.parametrize("ending", ["", 'data: {"error": {"code": -32603, "message": "Bye."}}\n\n'])
def test_a_stream_that_ends_while_the_task_works_is_followed(page, url, ending):
    def hand_over(route):
        request = route.request
        headers = {"content-type": "application/json", "a2a-version": "1.0"}
        with httpx.stream("POST", request.url, headers=headers, content=request.post_data) as reply:
            first = next(line for line in reply.iter_lines() if line.startswith("data:"))
        route.fulfill(content_type="text/event-stream", body=f"{first}\n\n{ending}")

    page.route(f"{url}/", hand_over, times=1)
    say(page, "slow")
    expect(answer(page).locator(".parts")).to_have_text("Let me look.")
    go_on.set()
    expect(answer(page)).to_have_text("Using check_stockThree left.")


@pytest.mark.parametrize("press", ["Approve", "Cancel", "Send"])
def test_the_chat_goes_on_after_a_restart_has_lost_the_task(blank_page, served, press):
    page = blank_page
    with serve(clerk) as server:
        page.goto(server.url)
        say(page, "order")
        expect(button(page, "Approve")).to_be_enabled()
    served(clerk, port=httpx.URL(server.url).port)

    message_box(page).fill("yes")
    button(page, press).click()
    expect(page.get_by_role("alert")).to_contain_text("Task lost")
    expect(button(page, "Approve")).to_be_disabled()
    expect(message_box(page)).to_have_value("yes")
    say(page, "hello")
    expect(answer(page)).to_contain_text("Message 1")
    assert heard == ["order", "hello"]


def test_the_chat_goes_on_after_the_task_has_ended_elsewhere(page, url):
    say(page, "order")
    expect(button(page, "Approve")).to_be_enabled()
    first_event = json.loads(page.locator("#events .received pre").first.text_content())
    task_id = first_event["result"]["task"]["id"]
    httpx.post(f"{url}/tasks/{task_id}:cancel", headers={"A2A-Version": "1.0"}).raise_for_status()

    button(page, "Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("canceled")
    say(page, "hello")
    expect(answer(page)).to_contain_text("Message 1")


def test_a_new_conversation_cancels_a_task_that_has_not_spoken_yet(page, url):
    held = []
    page.route(f"{url}/", lambda route: held.append(route), times=1)
    with page.expect_request(f"{url}/"):
        say(page, "slow")
    button(page, "New conversation").click()
    held[0].continue_()

    page.get_by_role("region", name="A2A events", include_hidden=True).get_by_text(
        "CANCELED"
    ).first.wait_for(state="attached")
    assert stopped.wait(30)
    expect(message_box(page)).to_have_value("")
    expect(page.get_by_role("log")).to_be_empty()


@pytest.mark.parametrize("press", ["New conversation", "Cancel"])
def test_a_task_whose_first_event_was_lost_can_be_canceled(blank_page, network, press):
    page = blank_page
    network.loses_replies = True
    say(page, "slow")
    wait_until_heard(page, "slow")
    button(page, press).click()
    network.cut()
    network.mend()
    assert stopped.wait(30)
    assert heard == ["slow"]


def test_cancel_stops_a_message_that_never_arrived(page, url):
    def fail_to_send(route):
        if route.request.post_data_json["method"] == "SendStreamingMessage":
            route.fulfill(status=502, body="<h1>Bad Gateway</h1>")
        else:
            route.continue_()

    page.route(f"{url}/", fail_to_send)
    say(page, "hello")
    expect(answer(page)).to_contain_text("A proxy cannot reach the agent")
    button(page, "Cancel").click()
    expect(page.get_by_role("alert")).to_have_text("Not sent The agent did not get this message.")
    expect(message_box(page)).to_have_value("hello")


def test_cancel_with_no_network_does_not_claim_that_nothing_was_sent(blank_page, network):
    page = blank_page
    lose_the_reply(page, network, lambda: say(page, "hello"), "hello")
    button(page, "Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("Not known whether the agent got this")
    expect(message_box(page)).to_have_value("")
    expect(button(page, "Send")).to_be_enabled()


def test_a_proxy_that_refuses_a_large_message_is_explained(page, url):
    page.route(f"{url}/", lambda route: route.fulfill(status=413, body="<h1>413</h1>"))
    say(page, "hello")
    expect(page.get_by_role("alert")).to_contain_text("too large for a proxy")
    expect(message_box(page)).to_have_value("hello")
