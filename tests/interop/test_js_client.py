"""The client of @a2a-js/sdk, on Node."""

import json

import pytest

from any2a import serve
from any2a.auth import Tokens
from tests.interop.rigs import folder_with_js_sdk, run
from tests.protocol.keys import key_pair
from tests.protocol.rigs import desk
from tests.support import answer, free_port, said, state, text_of

pytestmark = [pytest.mark.needs("node"), pytest.mark.timeout(600)]


@pytest.fixture(scope="module", params=["JSONRPC", "HTTP+JSON"])
def got(request):
    """What client.js got, once it had checked the card's signature and signed in."""
    folder, (private, public), port = folder_with_js_sdk(), key_pair(), free_port()
    url = f"http://127.0.0.1:{port}"
    with serve(desk, port=port, url=url, signing_key=private, auth=Tokens({"t": "ann"})):
        return json.loads(run("node", folder / "client.js", url, request.param, "t", public))


def test_an_answer(got):
    assert (state(got["answered"]), answer(got["answered"])) == ("completed", "You said: Hello")


def test_a_follow_up_and_a_failure(got):
    assert got["followed"]["contextId"] == got["answered"]["contextId"]
    assert (answer(got["followed"]), state(got["failed"])) == ("You said: Again", "failed")


def test_a_stream(got):
    first, *updates, end = got["streamed"]
    *pieces, whole = (text_of(update["artifactUpdate"]["artifact"]) for update in updates)

    assert (state(first["task"]), state(end["statusUpdate"])) == ("working", "completed")
    assert len(pieces) > 1
    assert "".join(pieces) == whole == "".join(f"{number} " for number in range(500))


def test_an_approval_in_words_and_a_denial_as_data(got):
    assert state(got["waiting"]) == "input-required"
    assert "place_order" in said(got["waiting"])
    assert (answer(got["approved"]), answer(got["denied"])) == ("Ordered.", "Not ordered.")
