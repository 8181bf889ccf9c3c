"""Where the page is served, and signing in."""

import threading
from contextlib import contextmanager

import pytest
import uvicorn
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from any2a import serve, to_a2a
from any2a.auth import ApiKeys, Tokens
from any2a.server.hosting import listen
from tests.playground.clerk import clerk, stopped
from tests.playground.page import answer, button, say

pytestmark = pytest.mark.needs("chromium")


@contextmanager
def hosting(app):
    with listen("127.0.0.1", 0) as sock:
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        thread = threading.Thread(target=server.run, args=[[sock]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{sock.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def test_the_card_is_shown_and_nothing_is_loaded_from_elsewhere(blank_page, url):
    page, requested = blank_page, []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(url)

    expect(page.get_by_role("heading", level=1)).to_have_text("clerk")
    expect(page.get_by_text("Minds the shop.")).to_be_visible()
    expect(page.get_by_label("Bearer token")).to_be_hidden()
    button(page, "Lamps?").click()
    expect(page.get_by_label("Message", exact=True)).to_have_value("Lamps?")
    assert all(address.startswith(url) for address in requested)


def test_each_declared_credential_signs_in(blank_page):
    page = blank_page
    with serve(clerk, auth=[Tokens({"s3cret": "alice"}), ApiKeys({"k3y": "bob"})]) as server:
        page.goto(server.url)
        say(page, "hello")
        expect(page.get_by_role("alert")).to_contain_text("Not sent")
        expect(page.get_by_label("Bearer token")).to_be_focused()

        page.get_by_label("Bearer token").fill("s3cret")
        button(page, "Send").click()
        expect(answer(page)).to_contain_text("from alice: hello")

        page.get_by_label("Kind of credential").select_option(index=1)
        page.get_by_label("API key").fill("k3y")
        say(page, "hello")
        expect(answer(page)).to_contain_text("from bob: hello")
    assert "s3cret" not in page.content()


def test_it_works_under_a_prefix(blank_page):
    with hosting(Starlette(routes=[Mount("/agents/clerk", to_a2a(clerk))])) as host:
        blank_page.goto(f"{host}/agents/clerk")
        say(blank_page, "hello")
        expect(answer(blank_page)).to_contain_text("Message 1")


def test_it_works_behind_a_proxy_that_strips_its_prefix(blank_page):
    app = to_a2a(clerk)

    async def proxy(scope, receive, send):
        if scope["type"] == "http":
            prefixed = scope["path"].startswith("/clerk")
            scope["path"] = (scope["path"].removeprefix("/clerk") or "/") if prefixed else "/none"
        await app(scope, receive, send)

    with hosting(proxy) as host:
        blank_page.goto(f"{host}/clerk")
        say(blank_page, "hello")
        expect(answer(blank_page)).to_contain_text("Message 1")


def test_a_token_may_be_pasted_with_its_scheme(blank_page, served):
    page = blank_page
    page.goto(served(clerk, auth=Tokens({"s3cret": "alice"})).url)
    for count, pasted in enumerate(["Bearer s3cret", " Authorization: bearer  s3cret "], 1):
        page.get_by_label("Bearer token").fill(pasted)
        say(page, "**hello**")
        expect(answer(page).locator(".markdown")).to_have_text(f"Message {count} from alice: hello")


def test_an_agent_that_does_not_stream_is_followed_and_can_be_canceled(blank_page, served):
    def no_streams(card):
        card.capabilities.streaming = False
        return card

    page = blank_page
    page.goto(served(clerk, card=no_streams).url)
    say(page, "slow")
    expect(answer(page)).to_contain_text("Let me look.")
    button(page, "Cancel").click()
    expect(answer(page)).to_contain_text("Canceled")
    assert stopped.wait(30)
