"""A page on another origin, in a real browser, with the settings that the manual gives."""

import re
import shutil

import pytest
from playwright.async_api import async_playwright
from starlette.applications import Starlette
from starlette.responses import HTMLResponse

from any2a import to_a2a
from any2a.auth import Tokens
from tests.server.hosting.rigs import hosted
from tests.support import ROOT, message

ASK = """async ([url, token, message]) => {
    const headers = {
        "Authorization": `Bearer ${token}`, "Content-Type": "application/json", "A2A-Version": "1.0"
    };
    try {
        await (await fetch(`${url}/.well-known/agent-card.json`)).json();
        const options = {method: "POST", headers, body: JSON.stringify({message})};
        const reply = await fetch(`${url}/message:stream`, options);
        return [reply.status, reply.headers.get("WWW-Authenticate") ?? await reply.text()];
    } catch (error) {
        return [0, error.name];
    }
}"""


def allow(app, origin):
    manual = (ROOT / "docs/deploy.md").read_text()
    (code,) = re.findall(r"```python\n(from starlette.middleware.cors .*?)```", manual, re.DOTALL)
    exec(code.replace("https://shop.example.com", origin), {"app": app})


def blank_site():
    site = Starlette()
    site.add_route("/", lambda request: HTMLResponse("<title>Shop</title>"))
    return hosted(site)


@pytest.mark.needs("chromium")
async def test_only_a_listed_origin_can_call_and_it_can_read_a_refusal(clerk):
    app = to_a2a(clerk.clerk, auth=Tokens({"s3cret": "ann"}))
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    async with blank_site() as listed, blank_site() as other, async_playwright() as playwright:
        allow(app, listed)
        chromium = shutil.which("chromium")
        browser = await playwright.chromium.launch(executable_path=chromium, args=quiet)
        async with hosted(app) as url, browser:
            page = await browser.new_page()

            async def ask(origin, token, text):
                await page.goto(origin)
                return await page.evaluate(ASK, [url, token, message(text)])

            status, events = await ask(listed, "s3cret", "lamps")
            assert (status, "TASK_STATE_COMPLETED" in events) == (200, True)
            status, challenge = await ask(listed, "wrong", "desks")
            assert (status, "invalid_token" in challenge) == (401, True)
            assert await ask(other, "s3cret", "chairs") == [0, "TypeError"]
    assert clerk.notes() == ["heard 'lamps'"]
