"""Sending messages, and what the page shows of the replies."""

import json

import pytest
from playwright.sync_api import expect

from any2a import Answer, Progress, Turn, Usage
from tests.playground.clerk import HTML, go_on, stopped
from tests.playground.page import answer, button, say

pytestmark = pytest.mark.needs("chromium")


def test_streamed_text_gives_way_to_the_answer_and_progress_stays_apart(page):
    say(page, "slow")
    expect(answer(page).locator(".parts")).to_have_text("Let me look.")
    expect(page.get_by_role("list", name="Progress")).to_have_text("Using check_stock")
    expect(button(page, "Send")).to_be_disabled()

    go_on.set()
    expect(answer(page).locator(".parts")).to_have_text("Three left.")
    expect(button(page, "Send")).to_be_enabled()


def test_a_conversation_goes_on_until_a_new_one_starts(page):
    say(page, "one")
    say(page, "two")
    expect(answer(page)).to_contain_text("Message 2")

    button(page, "New conversation").click()
    say(page, "three")
    expect(answer(page)).to_contain_text("Message 1 from None: three")
    expect(page.get_by_role("article")).to_have_count(2)


@pytest.mark.parametrize(("text", "shown"), [("slow", "Let me look."), ("order", "place_order")])
def test_cancel_ends_a_running_or_waiting_task(page, text, shown):
    say(page, text)
    expect(answer(page)).to_contain_text(shown)
    button(page, "Cancel").click()
    expect(answer(page)).to_contain_text("Canceled")
    assert text == "order" or stopped.wait(30)

    say(page, "hello")
    expect(answer(page)).to_contain_text("Message 1")


def test_endings_other_than_an_answer_are_named(page):
    for text, shown in [
        ("crash", "Failed"),
        ("reject", "Rejected Not on Sundays."),
        ("unsafe", "Rejected safety The model's provider blocked"),
        ("sign in", "Sign-in needed Sign in at the desk."),
        ("done", "Message 1"),
    ]:
        say(page, text)
        expect(answer(page)).to_contain_text(shown)
    expect(page.get_by_role("log")).not_to_contain_text("hunter2")


def test_a_file_goes_up_and_comes_down_unchanged(page):
    content = "nom,prix\nchaise,12 €\n".encode()
    with page.expect_file_chooser() as chooser:
        expect(button(page, "Send")).to_be_enabled()
        button(page, "Attach").click()
    chooser.value.set_files({"name": "prix été.csv", "mimeType": "text/csv", "buffer": content})
    button(page, "Send").click()

    with page.expect_download() as download:
        answer(page).get_by_role("link").click()
    assert download.value.suggested_filename == "prix été.csv"
    assert download.value.path().read_bytes() == content


def test_data_goes_up_and_is_shown_once(page):
    button(page, "JSON").click()
    page.get_by_label("JSON data").fill('{"sku": ')
    button(page, "Send").click()
    expect(page.get_by_role("alert")).to_contain_text("not JSON")

    page.get_by_label("JSON data").fill('{"sku": "LAMP", "count": 3, "id": 12345678901234567891}')
    button(page, "Send").click()
    expect(answer(page).locator("pre")).to_contain_text("LAMP")
    assert json.loads(answer(page).inner_text()) == {
        "sku": "LAMP",
        "count": 3,
        "id": "12345678901234567891",
    }


def test_a_refused_message_names_the_limit_and_is_not_lost(page):
    say(page, "x" * 100_001)
    expect(page.get_by_role("alert")).to_contain_text("body_bytes")
    expect(page.get_by_label("Message", exact=True)).to_have_value("x" * 100_001)


def test_no_text_of_the_agent_becomes_html(page):
    say(page, HTML)
    expect(answer(page).locator(".markdown")).to_contain_text(f"None: {HTML}")
    say(page, "make files")
    expect(answer(page).get_by_role("link")).to_contain_text(["dot.png", HTML])
    expect(answer(page).locator("img")).to_have_js_property("naturalWidth", 1)
    say(page, "pause in html")
    expect(answer(page)).to_contain_text(r"a\u{202e}b")

    expect(page.locator("b, img[src=x], [href^=javascript]")).to_have_count(0)
    assert page.evaluate("window.ran") is None


def test_raw_events_are_shown_on_request(page):
    say(page, "hello")
    events = page.get_by_role("region", name="A2A events")
    expect(events).to_be_hidden()

    button(page, "A2A events").click()
    expect(events.locator("summary").last).to_contain_text("COMPLETED")
    events.locator("summary").first.click()
    assert json.loads(events.locator("pre").first.inner_text())["method"] == "SendStreamingMessage"


def test_a_chain_shows_its_progress_its_cost_and_a_cut_off_answer(blank_page, served):
    async def desk(turn: Turn):
        yield Progress.using("orders")
        yield Progress("Using bank", agents=["orders"])
        yield Progress(HTML, agents=["orders", "<b>bank\u202e"])
        turn.add_usage(Usage(1200, 80, 3))
        yield Answer("The total is", truncated=True)

    page = blank_page
    page.goto(served(desk, usage=True).url)
    say(page, "hello")
    steps = page.get_by_role("list", name="Progress").get_by_role("listitem")
    expect(steps).to_have_text(
        ["Using orders", "orders Using bank", rf"orders › <b>bank\u{{202e}} {HTML}"]
    )
    first, second, third = (step.bounding_box()["x"] for step in steps.all())
    assert first < second < third
    expect(answer(page)).to_contain_text("Cut off")
    expect(answer(page)).to_contain_text("1,200 tokens in, 80 out, 3 model requests")
