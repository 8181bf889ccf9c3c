"""One browser and one agent for all tests of the playground."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from any2a import Limits, serve
from tests.playground.clerk import add_skill, clerk, go_on, heard, stopped

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def url():
    with serve(clerk, card=add_skill, limits=Limits(body_bytes=100_000)) as server:
        yield server.url


@pytest.fixture(scope="package")
def browser():
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        yield browser
        browser.close()


def new_tab(browser):
    # The busy dot's animation would take most of the tests' CPU.
    return browser.new_page(reduced_motion="reduce")


@pytest.fixture(scope="package")
def shared_tab(browser):
    return new_tab(browser)


@pytest.fixture
def tab_with_clock(browser):
    """A clock cannot be taken out again, so a test that sets one gets a tab of its own."""
    page = new_tab(browser)
    page.clock.install()
    yield page
    page.context.close()


@pytest.fixture
def blank_page(request, shared_tab):
    """A page that fails its test on a script error or a breach of the security policy."""
    go_on.clear()
    stopped.clear()
    heard.clear()
    problems = []
    timed = "tab_with_clock" in request.fixturenames
    page = request.getfixturevalue("tab_with_clock") if timed else shared_tab
    page.set_viewport_size({"width": 900, "height": 640})
    page.emulate_media(color_scheme="light")
    listeners = {
        "pageerror": lambda error: problems.append(error),
        "console": lambda line: "Security Policy" in line.text and problems.append(line.text),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    yield page
    go_on.set()
    page.goto("about:blank")
    page.unroute_all()
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert problems == []


@pytest.fixture
def page(blank_page, url):
    blank_page.goto(url)
    return blank_page
