"""The playground in a real browser, against real servers."""

import asyncio
import base64
import json
import shutil
import threading
from contextlib import contextmanager

import httpx
import pytest
import uvicorn
from a2a.types import AgentSkill
from playwright.sync_api import expect, sync_playwright
from starlette.applications import Starlette
from starlette.routing import Mount

from any2a import (
    Answer,
    Approval,
    AuthRequired,
    Delta,
    File,
    Limits,
    Paused,
    Progress,
    Question,
    Rejected,
    Turn,
    serve,
    to_a2a,
)
from any2a.auth import ApiKeys, Tokens
from any2a.server.hosting import listen

in_browser = pytest.mark.needs("chromium")
expect.set_options(timeout=30_000)

HTML = '<img src=x onerror="window.ran=1"><b>bold</b>'
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
PAUSES = {
    "order": [Approval("place_order", {"sku": "LAMP", "quantity": 2}, id="order")],
    "several": [
        Approval("pay", id="pay"),
        Approval("ship", id="ship"),
        Question("How many?", schema={"type": "integer"}, id="count"),
    ],
    "ask": [Question("Which shelf?", id="shelf")],
    "pause in html": [Approval(HTML, {HTML: "a\u202eb"}), Question(HTML)],
}
FAILURES = {
    "crash": RuntimeError("the password is hunter2"),
    "reject": Rejected("Not on Sundays."),
    "sign in": AuthRequired("Sign in at the desk."),
}
go_on, stopped = threading.Event(), threading.Event()


async def clerk(turn: Turn):
    """Minds the shop."""
    if turn.resumes:
        yield Answer(f"Got {json.dumps(turn.answers, sort_keys=True)}")
    elif turn.text in PAUSES:
        yield Paused(PAUSES[turn.text])
    elif turn.text in FAILURES:
        raise FAILURES[turn.text]
    elif turn.text == "slow":
        yield Progress.using("check_stock")
        yield Delta("Let me look.")
        try:
            while not go_on.is_set():
                await asyncio.sleep(0.02)
        except asyncio.CancelledError:
            stopped.set()
            raise
        yield Answer("Three left.")
    elif turn.text == "make files":
        link = File("script", url="javascript:window.ran=1")
        yield Answer("Here.", files=[File("dot.png", PIXEL), File(HTML, HTML.encode()), link])
    elif turn.files or turn.data:
        yield Answer(data=turn.data[0] if turn.data else None, files=turn.files)
    else:
        count = (turn.load(int) or 0) + 1
        turn.save(b"%d" % count)
        yield Progress(turn.text)
        yield Answer(f"Message {count} from {turn.caller}: {turn.text}")


def add_skill(card):
    skill = AgentSkill(id="find", name="find", description=HTML, tags=["shop"], examples=["Lamps?"])
    card.skills.append(skill)
    return card


@pytest.fixture(scope="module")
def url():
    with serve(clerk, card=add_skill, limits=Limits(body_bytes=100_000)) as server:
        yield server.url


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        yield browser
        browser.close()


@pytest.fixture
def blank_page(browser):
    """A page that fails its test on a script error or a breach of the security policy."""
    go_on.clear()
    stopped.clear()
    problems = []
    page = browser.new_page()
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and problems.append(line.text))
    yield page
    go_on.set()
    page.context.close()
    assert problems == []


@pytest.fixture
def page(blank_page, url):
    blank_page.goto(url)
    return blank_page


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def say(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    button(page, "Send").click()


def answer(page):
    return page.get_by_role("article", name="Agent").last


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


def test_the_page_is_public_and_has_a_strict_policy():
    with serve(clerk, auth=Tokens({"s3cret": "alice"})) as server:
        page = httpx.get(server.url)
        script = httpx.get(f"{server.url}/playground/main.js")
        source = httpx.get(f"{server.url}/playground/__init__.py")

    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert script.headers["content-type"].startswith("text/javascript")
    assert source.is_client_error


def test_the_playground_can_be_removed():
    with serve(clerk, playground=False) as server:
        assert httpx.get(server.url).is_client_error
        assert httpx.get(f"{server.url}/playground/main.js").is_client_error


@in_browser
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


@in_browser
def test_streamed_text_gives_way_to_the_answer_and_progress_stays_apart(page):
    say(page, "slow")
    expect(answer(page).locator(".parts")).to_have_text("Let me look.")
    expect(page.get_by_role("list", name="Progress")).to_have_text("Using check_stock")
    expect(button(page, "Send")).to_be_disabled()

    go_on.set()
    expect(answer(page).locator(".parts")).to_have_text("Three left.")
    expect(button(page, "Send")).to_be_enabled()


@in_browser
def test_a_conversation_goes_on_until_a_new_one_starts(page):
    say(page, "one")
    say(page, "two")
    expect(answer(page)).to_contain_text("Message 2")

    button(page, "New conversation").click()
    say(page, "three")
    expect(answer(page)).to_contain_text("Message 1 from None: three")
    expect(page.get_by_role("article")).to_have_count(2)


@in_browser
@pytest.mark.parametrize(("choice", "got"), [("Approve", "true"), ("Deny", "false")])
def test_an_approval_names_the_call_and_is_answered_once(page, choice, got):
    say(page, "order")
    request = page.get_by_role("group", name="Approve place_order?")
    expect(request.get_by_role("definition")).to_have_text(["2", '"LAMP"'])
    expect(page.get_by_role("log")).not_to_contain_text("adk_")

    button(page, choice).click()
    expect(answer(page)).to_have_text(f'Got {{"order": {got}}}')
    expect(button(page, "Approve")).to_be_disabled()


@in_browser
def test_several_requests_are_answered_each_and_a_refused_answer_can_be_mended(page):
    say(page, "several")
    button(page.get_by_role("group", name="Approve pay?"), "Approve").click()
    button(page.get_by_role("group", name="Approve ship?"), "Deny").click()
    page.get_by_role("textbox", name="How many?").fill("a few")
    button(page, "Answer").click()
    expect(page.get_by_role("alert")).to_contain_text("integer")

    page.get_by_role("textbox", name="How many?").fill("3")
    button(page, "Answer").click()
    expect(answer(page)).to_have_text('Got {"count": 3, "pay": true, "ship": false}')


@in_browser
def test_a_question_can_be_answered_as_a_message(page):
    say(page, "ask")
    expect(answer(page)).to_contain_text("Which shelf?")
    say(page, "top")
    expect(answer(page)).to_have_text('Got {"shelf": "top"}')


@in_browser
def test_the_keyboard_is_enough_and_a_stray_enter_approves_nothing(page):
    expect(button(page, "Send")).to_be_enabled()
    page.keyboard.type("order\n")
    expect(page.get_by_role("group", name="Approve place_order?")).to_be_focused()
    for key in ["Enter", "Tab", "Tab", "Enter"]:
        page.keyboard.press(key)

    expect(answer(page)).to_have_text('Got {"order": false}')
    expect(page.get_by_label("Message", exact=True)).to_be_focused()


@in_browser
@pytest.mark.parametrize(("text", "shown"), [("slow", "Let me look."), ("order", "place_order")])
def test_cancel_ends_a_running_or_waiting_task(page, text, shown):
    say(page, text)
    expect(answer(page)).to_contain_text(shown)
    button(page, "Cancel").click()
    expect(answer(page)).to_contain_text("Canceled")
    assert text == "order" or stopped.wait(30)

    say(page, "hello")
    expect(answer(page)).to_contain_text("Message 1")


@in_browser
def test_a_dropped_stream_still_gets_its_answer(page, url):
    def cut_the_stream(route):
        request = route.request
        headers = {"content-type": "application/json", "a2a-version": "1.0"}
        with httpx.stream("POST", request.url, headers=headers, content=request.post_data) as reply:
            first = next(line for line in reply.iter_lines() if line.startswith("data:"))
        route.fulfill(content_type="text/event-stream", body=f"{first}\n\n")
        go_on.set()

    page.route(f"{url}/", cut_the_stream, times=1)
    say(page, "slow")
    expect(answer(page)).to_have_text("Three left.")


@in_browser
def test_endings_other_than_an_answer_are_named(page):
    for text, shown in [
        ("crash", "Failed"),
        ("reject", "Rejected Not on Sundays."),
        ("sign in", "Sign-in needed Sign in at the desk."),
        ("done", "Message 1"),
    ]:
        say(page, text)
        expect(answer(page)).to_contain_text(shown)
    expect(page.get_by_role("log")).not_to_contain_text("hunter2")


@in_browser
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


@in_browser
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


@in_browser
def test_a_refused_message_names_the_limit_and_is_not_lost(page):
    say(page, "x" * 100_001)
    expect(page.get_by_role("alert")).to_contain_text("body_bytes")
    expect(page.get_by_label("Message", exact=True)).to_have_value("x" * 100_001)


@in_browser
def test_no_text_of_the_agent_becomes_html(page):
    say(page, HTML)
    expect(answer(page)).to_contain_text(f"None: {HTML}")
    say(page, "make files")
    expect(answer(page).get_by_role("link")).to_contain_text(["dot.png", HTML])
    expect(answer(page).locator("img")).to_have_js_property("naturalWidth", 1)
    say(page, "pause in html")
    expect(answer(page)).to_contain_text(r"a\u{202e}b")

    expect(page.locator("b, img[src=x], [href^=javascript]")).to_have_count(0)
    assert page.evaluate("window.ran") is None


@in_browser
def test_raw_events_are_shown_on_request(page):
    say(page, "hello")
    events = page.get_by_role("region", name="A2A events")
    expect(events).to_be_hidden()

    button(page, "A2A events").click()
    expect(events.locator("summary").last).to_contain_text("COMPLETED")
    events.locator("summary").first.click()
    assert json.loads(events.locator("pre").first.inner_text())["method"] == "SendStreamingMessage"


@in_browser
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


@in_browser
def test_it_works_under_a_prefix(blank_page):
    with hosting(Starlette(routes=[Mount("/agents/clerk", to_a2a(clerk))])) as host:
        blank_page.goto(f"{host}/agents/clerk")
        say(blank_page, "hello")
        expect(answer(blank_page)).to_contain_text("Message 1")


@in_browser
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


@in_browser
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
