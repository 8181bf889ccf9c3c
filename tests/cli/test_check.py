import json
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import httpx
import pytest
from a2a.types import AgentCard, AgentInterface
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec

from any2a import serve
from any2a.cli.addresses import check_address
from any2a.cli.arguments import Connection
from tests.cli import agents

CARD = "/.well-known/agent-card.json"


@pytest.fixture
def site():
    """Starts servers of fixed pages, `{path: (status, headers, body)}`, that note requests."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            self.server.seen.append(str(self.headers))
            status, headers, body = self.server.pages.get(self.path, (404, {}, "Not here"))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        do_POST = do_GET

        def log_message(self, *arguments): ...

    def start(pages=None):
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.pages, server.seen = pages or {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01]).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture
def check(any2a):
    def run(*arguments):
        """The text of each error and warning. Every one must come with a cure."""
        result = any2a("check", *arguments, "--json")
        report = json.loads(result.stdout)
        problems = [finding for finding in report["findings"] if finding["level"] != "ok"]
        assert all(problem["cure"] for problem in problems)
        assert result.exit_code == any(problem["level"] == "error" for problem in problems)
        return "\n".join(f"{problem['level']}: {problem['text']}" for problem in problems)

    return run


def card_like(url, address=None, binding="JSONRPC", version="1.0"):
    card = httpx.get(url + CARD).json()
    interface = {"url": address or url, "protocolBinding": binding, "protocolVersion": version}
    return {**card, "supportedInterfaces": [interface]}


def test_a_sound_agent_passes_and_runs_only_when_asked(any2a, url):
    agents.heard.clear()

    quiet = any2a("check", url, "--strict")
    assert quiet.exit_code == 0, quiet.output
    assert quiet.stdout.count(" answers.") == len(
        httpx.get(url + CARD).json()["supportedInterfaces"]
    )
    assert agents.heard == []

    assert "Message 1 from None: hello" in any2a("check", url, "--send", "hello").stdout


def test_a_failing_agent_fails_the_check(check, url):
    assert "error: The message got no answer" in check(url, "--send", "crash")


def test_credentials_are_tried_when_given(check, guarded_url):
    assert check(guarded_url) == ""
    assert check(guarded_url, "--token", "s3cret", "--send", "hello") == ""
    assert "refuses your credentials (HTTP 401)" in check(guarded_url, "--token", "wrong")


def test_an_unreachable_agent_is_named(check, dead_url):
    assert f"error: Cannot fetch {dead_url}" in check(dead_url)


@pytest.mark.parametrize(
    ("page", "finding"),
    [
        ((404, {}, ""), "error: There is no card at"),
        ((502, {}, "Bad gateway"), "HTTP 502: Bad gateway"),
        ((200, {}, "<html>"), "is not an agent card"),
        ((200, {}, []), "is not an agent card"),
        ((200, {}, {"skills": 3}), "is not an agent card"),
        ((200, {}, {"name": "bare"}), "error: The card lacks description, supported_interfaces"),
        ((200, {}, {"name": "x" * 2**20}), "The card is over"),
        ((302, {"Location": CARD}, ""), "redirects"),
    ],
)
def test_a_missing_or_invalid_card_is_an_error(check, site, page, finding):
    assert finding in check(site({CARD: page}).url)


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON", "GRPC"])
def test_an_address_that_does_not_answer_is_named(check, site, url, dead_url, binding):
    host = site({CARD: (200, {}, card_like(url, dead_url, binding))})

    assert f"error: {binding} 1.0 at {dead_url} does not answer" in check(host.url)


@pytest.mark.parametrize("version", ["1.0", "0.3"])
@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
def test_an_address_that_is_no_agent_is_named(check, site, url, binding, version):
    host = site()
    host.pages[CARD] = (200, {}, card_like(url, f"{host.url}/wrong", binding, version))

    assert "/wrong does not answer as declared (HTTP 404" in check(host.url)


def test_a_version_that_is_not_served_is_named(check, site, url):
    host = site({CARD: (200, {}, card_like(url, version="2.0"))})

    assert f"error: JSONRPC 2.0 at {url}" in check(host.url)


def test_auth_must_be_as_declared(check, site, url, guarded_url):
    undeclared = site({CARD: (200, {}, card_like(url, guarded_url))})
    unenforced = site({CARD: (200, {}, card_like(guarded_url, url))})

    assert "but the card declares none" in check(undeclared.url)
    assert "answers without credentials" in check(unenforced.url)


def test_warnings_fail_only_a_strict_check(any2a, check, site, url):
    host = site({"/.well-known/agent.json": (200, {}, card_like(url))})

    assert check(host.url).count("warning: ") == 2
    assert any2a("check", host.url).exit_code == 0
    assert any2a("check", host.url, "--strict").exit_code == 1


def test_credentials_reach_no_other_origin_by_card_or_redirect(check, site, guarded_url):
    other = site({"/": (401, {}, "")})
    other.pages["/card"] = (200, {}, card_like(guarded_url, f"{other.url}/"))
    host = site({CARD: (307, {"Location": f"{other.url}/card"}, "")})

    found = check(host.url, "--token", "s3cret", "-H", "X-API-Key: s3cret", "--send", "hello")

    assert "another origin" in found
    assert host.seen[0].count("s3cret") == 2
    assert len(other.seen) >= 2
    assert "s3cret" not in "".join(other.seen)


async def test_a_remote_card_that_names_loopback_is_an_error_and_is_not_tried(site):
    local = site()
    interface = AgentInterface(url=local.url, protocol_binding="JSONRPC", protocol_version="1.0")

    [finding] = await check_address(interface, AgentCard(), "https://a.example", Connection({}, 5))

    assert "its own machine" in finding.text
    assert local.seen == []


@pytest.mark.parametrize(
    ("arguments", "finding"),
    [
        (["say Task completed successfully"], "error: The task is completed: 'Task completed"),
        (["say"], "error: The task is completed, with an empty answer"),
        (["say Four.", "--expect", "three"], "error: The task is completed: 'Four.' lacks 'three'"),
        (["cut"], "warning: The answer was cut off"),
    ],
)
def test_a_wrong_answer_is_named(check, url, arguments, finding):
    assert check(url, "--send", *arguments).startswith(finding)


def test_the_expected_answer_passes_and_the_dialect_is_named(any2a, url):
    result = any2a("check", url, "--strict", "--send", "say Three left.", "--expect", "three")

    assert result.exit_code == 0
    assert "dialect is plain A2A" in result.stdout
    assert "dialect is any2a" in any2a("check", url, "--send", "order").stdout


def test_a_signature_is_verified_with_the_given_key(any2a, check, site, url):
    own, other = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    private = own.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    Path("private.pem").write_bytes(private)
    for name, key in {"own.pem": own.public_key(), "other.pem": other.public_key()}.items():
        public = key.public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
        Path(name).write_bytes(public)

    with serve(agents.clerk, signing_key=private, url=url) as signer:
        card = httpx.get(signer.url + CARD).json()
    signed, edited = (site({CARD: (200, {}, each)}).url for each in (card, card | {"name": "x"}))

    assert "signed with that key." in any2a("check", signed, "--verify-key", "own.pem").stdout
    assert "error" not in check(signed, "--verify-key", "own.pem")
    assert "error: The card was not signed with" in check(signed, "--verify-key", "other.pem")
    assert "error: The card was not signed with" in check(edited, "--verify-key", "own.pem")
    assert "error: The card is not signed" in check(url, "--verify-key", "own.pem")
    assert "public key" in any2a("check", url, "--verify-key", "private.pem").stderr


def test_a_card_at_a_platforms_path_is_found_and_its_query_is_sent_but_not_shown(any2a, site, url):
    host = site()
    host.pages["/a2a/v1/card?key=hunter2"] = (200, {}, card_like(url, f"{host.url}/rpc?id=hunter2"))
    host.pages[f"/a2a/v1/card{CARD}?key=hunter2"] = (403, {}, "")
    host.pages["/rpc?id=hunter2&key=hunter2"] = (418, {}, "")

    result = any2a("check", f"{host.url}/a2a/v1/card?key=hunter2")

    assert f"is at {host.url}/a2a/v1/card." in result.stdout
    assert "HTTP 418" in result.stdout
    assert "hunter2" not in result.output
    assert "hunter2" not in any2a("card", f"{host.url}/a2a/v1/card?key=hunter2").output


def test_loopback_is_not_sent_to_a_proxy(any2a, site, guarded_url):
    proxy = site()
    settings = dict.fromkeys(["http_proxy", "all_proxy"], proxy.url) | {"no_proxy": ""}

    result = any2a("check", guarded_url, "--token", "s3cret", "--strict", env=settings)

    assert (result.exit_code, proxy.seen) == (0, [])
