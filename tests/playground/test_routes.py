"""What the server sends to a browser."""

import httpx
import pytest

from any2a import serve
from any2a.auth import Tokens
from tests.playground.clerk import clerk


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


def parse(url, text, **options):
    return httpx.post(f"{url}/playground/markdown", json=text, **options)


def test_parsing_markdown_needs_the_credential(served):
    url = served(clerk, auth=Tokens({"s3cret": "alice"})).url
    assert parse(url, "*a*").status_code == 401
    signed_in = parse(url, "*a*", headers={"Authorization": "Bearer s3cret"})
    assert signed_in.json() == [["p", {}, ["em", {}, "a"]]]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        pytest.param({"text": "a"}, "JSON string", id="no text"),
        pytest.param("a" * 100_001, "100,000 characters", id="long"),
        pytest.param("*" * 2000 + "a" + "*" * 2000, "40 deep", id="deep"),
        pytest.param(
            ("|a" * 200 + "\n" + "|-" * 200 + "\n" + "|a\n" * 200 + "\n") * 60, "cells", id="cells"
        ),
    ],
)
def test_markdown_that_would_be_costly_is_refused(served, text, reason):
    reply = parse(served(clerk).url, text)
    assert reply.is_client_error
    assert reason in reply.json()["error"]["message"]
