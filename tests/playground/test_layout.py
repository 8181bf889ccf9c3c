"""The focus, the keyboard and small screens."""

import pytest
from playwright.sync_api import expect

from any2a.auth import Tokens
from tests.playground.clerk import clerk, go_on
from tests.playground.page import answer, button, message_box, say

pytestmark = pytest.mark.needs("chromium")


def test_the_keyboard_is_enough_and_a_stray_enter_approves_nothing(page):
    expect(button(page, "Send")).to_be_enabled()
    page.keyboard.type("order\n")
    expect(page.get_by_role("group", name="Approve place_order?")).to_be_focused()
    for key in ["Enter", "Tab", "Tab", "Enter"]:
        page.keyboard.press(key)

    expect(answer(page)).to_have_text('Got {"order": false}')
    expect(page.get_by_label("Message", exact=True)).to_be_focused()


def test_it_fits_a_phone_and_follows_the_colour_scheme(page):
    page.set_viewport_size({"width": 340, "height": 640})
    page.reload()
    say(page, "W" * 300)
    say(page, "order")
    for name in ["Approve", "Cancel", "Send"]:
        expect(button(page, name)).to_be_in_viewport(ratio=1)
    for box in [page.locator("html"), page.get_by_role("region", name="Messages")]:
        assert box.evaluate("box => box.scrollWidth <= box.clientWidth")

    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 24, 27)")


@pytest.mark.parametrize("field", ["Bearer token", "JSON data"])
def test_the_end_of_a_turn_leaves_the_focus_where_the_person_types(blank_page, served, field):
    page = blank_page
    page.goto(served(clerk, auth=Tokens({"s3cret": "alice"})).url)
    page.get_by_label("Bearer token").fill("s3cret")
    button(page, "JSON").click()
    say(page, "slow")
    expect(answer(page)).to_contain_text("Let me look.")

    page.get_by_label(field).fill("12")
    go_on.set()
    expect(button(page, "Send")).to_be_enabled()
    page.keyboard.type("34")
    expect(page.get_by_label(field)).to_have_value("1234")


def test_send_stays_on_a_phone_screen_whatever_is_attached(page):
    page.set_viewport_size({"width": 340, "height": 560})
    page.reload()
    expect(button(page, "Send")).to_be_enabled()
    page.locator("[type=file]").set_input_files(
        [
            {"name": f"scan of page {n}.txt", "mimeType": "text/plain", "buffer": b"x"}
            for n in range(40)
        ]
    )
    expect(button(page, "Send")).to_be_in_viewport(ratio=1)

    message_box(page).fill("line\n" * 30)
    button(page, "JSON").click()
    button(page, "A2A events").click()
    page.get_by_text("About this agent").click()
    expect(button(page, "Send")).to_be_in_viewport(ratio=1)
