"""The page sends the decision that the person sees, for the call that they saw."""

import time

import pytest
from playwright.sync_api import expect

from tests.playground.clerk import HTML, heard
from tests.playground.page import answer, button, card, message_box, say

pytestmark = pytest.mark.needs("chromium")


@pytest.mark.parametrize(("choice", "got"), [("Approve", "true"), ("Deny", "false")])
def test_an_approval_names_the_call_and_is_answered_once(page, choice, got):
    say(page, "order")
    request = page.get_by_role("group", name="Approve place_order?")
    expect(request.get_by_role("definition")).to_have_text(["2", '"LAMP"'])
    expect(page.get_by_role("log")).not_to_contain_text("adk_")

    button(page, choice).click()
    expect(answer(page)).to_have_text(f'Got {{"order": {got}}}')
    expect(button(page, "Approve")).to_be_disabled()


def test_several_requests_are_answered_each(page):
    say(page, "several")
    button(page.get_by_role("group", name="Approve pay?"), "Approve").click()
    button(page.get_by_role("group", name="Approve ship?"), "Deny").click()
    page.get_by_role("spinbutton", name="How many?").fill("3")
    button(page, "Answer").click()
    expect(answer(page)).to_have_text('Got {"count": 3, "pay": true, "ship": false}')


def test_an_approval_gives_its_reason(page):
    say(page, "refund")
    expect(card(page, "refund")).to_contain_text(f"Reason: Over the limit. {HTML}")


def test_a_typed_ok_cannot_overrule_a_deny(page):
    say(page, "two approvals")
    button(card(page, "pay"), "Deny").click()
    message_box(page).fill("ok")
    message_box(page).press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Finish there")
    expect(message_box(page)).to_have_value("ok")

    button(card(page, "ship"), "Approve").click()
    expect(answer(page)).to_contain_text("Got")
    assert heard == ["two approvals", {"pay": False, "ship": True}]


@pytest.mark.usefixtures("tab_with_clock")
def test_an_approval_that_slides_under_the_pointer_is_not_answered(page):
    say(page, "one after another")
    approve = button(card(page, "reserve"), "Approve")
    expect(approve).to_be_enabled()
    page.clock.pause_at(time.time() + 3600)
    approve.click()

    second = button(card(page, "pay"), "Approve")
    second.click(force=True)  # At once, as a second tap.
    page.clock.resume()
    second.hover()
    expect(second).to_be_enabled()
    page.mouse.down(click_count=2)  # Later, as the end of a slow double click.
    page.mouse.up(click_count=2)

    button(card(page, "pay"), "Deny").click()
    expect(answer(page)).to_contain_text("Got")
    assert heard[1:] == [{"first": True}, {"second": False}]


@pytest.mark.parametrize("streamed", [True, False])
def test_a_file_from_before_an_approval_is_shown_once_and_with_it(page, url, streamed):
    def only_the_first_event(route):
        first = route.fetch().text().partition("\n\n")[0]
        route.fulfill(content_type="text/event-stream", body=f"{first}\n\n")

    if not streamed:
        page.route(f"{url}/", only_the_first_event, times=1)
    say(page, "quote")
    expect(card(answer(page), "place_order")).to_be_visible()
    expect(answer(page).get_by_role("link")).to_contain_text("quote.csv")

    button(page, "Approve").click()
    expect(answer(page)).to_contain_text("Got")
    expect(page.get_by_role("log").get_by_role("link")).to_have_count(1)
