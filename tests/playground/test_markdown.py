"""Answers in Markdown."""

import pytest
from playwright.sync_api import expect

from tests.playground.clerk import HTML
from tests.playground.page import answer, say

pytestmark = pytest.mark.needs("chromium")


def rendered(page, text):
    say(page, f"repeat {text}")
    expect(answer(page).locator(".markdown")).to_be_visible()
    return answer(page)


def test_markdown_is_rendered_and_wide_blocks_scroll_on_a_phone(page):
    page.set_viewport_size({"width": 340, "height": 640})
    code = "if a < b:\n    " + "print(a); " * 20
    table = "| Item " * 12 + "|\n" + "|--:" * 12 + "|\n" + "| `a\\|b` " * 12 + "|"
    shown = rendered(
        page, f"## Stock\n3. **été** &amp;\n   - b\n\n{table}\n\n```python\n{code}\n```"
    )

    expect(shown.get_by_role("heading")).to_have_text("Stock")
    expect(shown.locator("ol[start='3'] > li")).to_have_text("été &b")
    expect(shown.get_by_role("cell")).to_have_text(["a|b"] * 12)
    expect(shown.get_by_role("cell").first).to_have_css("text-align", "right")
    assert shown.locator("pre").text_content() == code
    overflows = "box => { box.scrollLeft = 50; return box.scrollLeft > 0 }"
    assert shown.locator("pre").evaluate(overflows)
    assert shown.get_by_role("table").evaluate(overflows)
    assert not page.get_by_role("region", name="Messages").evaluate(overflows)


def test_only_web_and_mail_links_are_made_and_nothing_is_loaded(page, url):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    inert = [
        "[a](javascript:window.ran=1)",
        "[b](/health)",
        "![c](data:image/png;base64,AA==)",
        HTML,
    ]
    links = f"[site]({url}/site) <mailto:desk@example.com> ![chart]({url}/chart.png)"
    shown = rendered(page, "\n\n".join([*inert, links]))

    expect(shown.locator("p")).to_contain_text(inert)
    addresses = [link.get_attribute("href") for link in shown.locator("a").all()]
    assert addresses == [f"{url}/site", "mailto:desk@example.com", f"{url}/chart.png"]
    expect(shown.locator("img, b")).to_have_count(0)
    assert f"{url}/chart.png" not in requested


def test_text_that_cannot_be_parsed_stays_as_written(page):
    text = "*" * 200 + "deep" + "*" * 200
    say(page, f"repeat {text}")
    expect(answer(page)).to_have_attribute("aria-busy", "false")
    expect(answer(page)).to_have_text(text)
