"""Where webhooks may go.

No name here reaches the system's resolver, and a running agent is only ever given loopback
addresses, so even a broken guard could connect to nothing else.
"""

import socket
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from any2a import to_a2a
from any2a.server.webhooks import delivery as webhooks
from any2a.server.webhooks import destinations
from any2a.server.webhooks.destinations import Destinations, ForbiddenDestination
from tests.protocol.bindings import JsonRpc
from tests.protocol.keys import key_pair
from tests.protocol.rigs import Receiver, desk, fails, site_of
from tests.support import eventually

CREATE = "CreateTaskPushNotificationConfig"


class Resolver(dict):
    """Maps names to addresses. Any other host must be an address already."""

    def __init__(self):
        self.asked = []
        self._system = socket.getaddrinfo

    def __call__(self, host, port, family=0, type=0, proto=0, flags=0):
        host = host.decode() if isinstance(host, bytes) else host
        self.asked.append(host)
        return [
            found
            for address in self.get(host, [host])
            for found in self._system(address, port, family, type, proto, socket.AI_NUMERICHOST)
        ]


@pytest.fixture(autouse=True)
def resolver(monkeypatch):
    resolver = Resolver()
    monkeypatch.setattr(socket, "getaddrinfo", resolver)
    return resolver


@pytest.fixture
def public(monkeypatch):
    """Loopback addresses that stand in for public ones."""
    addresses = set()
    monkeypatch.setattr(destinations, "_is_public", addresses.__contains__)
    return addresses


@pytest.fixture(scope="module")
def public_site():
    with site_of(webhooks="public") as site:
        yield site


def pushing_to(url):
    return {"taskPushNotificationConfig": {"url": url}}


async def test_a_host_off_the_list_is_refused_both_ways(client, receiver, resolver):
    resolver["hooks.test"] = ["127.0.0.1"]
    url = receiver.url.replace("127.0.0.1", "hooks.test")

    with fails(client, "INVALID_PARAMS", match="hooks.test"):
        await client.send("a", configuration=pushing_to(url))
    assert not (await client.call("ListTasks")).get("tasks")

    task = await client.send("a")
    with fails(client, "INVALID_PARAMS", match="webhooks="):
        await client.call(CREATE, taskId=task["id"], url=url)
    assert "hooks.test" not in resolver.asked


@pytest.mark.parametrize(
    ("entry", "url", "allowed"),
    [
        ("hooks.test", "https://hooks.test/a?b", True),
        ("Hooks.Test", "http://HOOKS.test:8080/", True),
        ("bücher.test", "https://xn--bcher-kva.test/", True),
        ("hooks.test:443", "https://hooks.test/", True),
        ("[::1]:8080", "http://[::1]:8080/", True),
        ("hooks.test:443", "http://hooks.test/", False),
        ("hooks.test:80", "http://hooks.test:0/", False),
        ("hooks.test", "https://eu.hooks.test/", False),
        ("hooks.test", "https://hooks.test.other.test/", False),
        ("hooks.test", "https://hooks.test@other.test/", False),
        ("hooks.test", "https://other.test/#@hooks.test", False),
        ("hooks.test", "https://user:password@hooks.test/", False),
        ("hooks.test", "ftp://hooks.test/", False),
        ("hooks.test", "hooks.test", False),
        ("hooks.test", "http://hooks.test:99999/", False),
        ("hooks.test", "http://hooks.test/\n", False),
        ("hooks.test", "", False),
    ],
)
async def test_a_list_allows_exactly_its_hosts_and_ports(entry, url, allowed):
    locating = Destinations([entry]).locate(url)

    if allowed:
        assert len(await locating) == 1
    else:
        with pytest.raises(ForbiddenDestination):
            await locating


@pytest.mark.parametrize(
    "value",
    ["hooks.test", True, [5], [""], ["*.test"], ["https://hooks.test"], ["a.test:b"], ["::1"]],
    ids=repr,
)
def test_a_bad_list_is_refused_at_the_start(value):
    with pytest.raises(ValueError, match="webhooks="):
        to_a2a(desk, webhooks=value)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.1.2", "192.168.1.2", "169.254.1.2"),
        *("100.64.1.2", "192.0.2.1", "224.0.1.2", "240.0.1.2", "255.255.255.255"),
        *("::1", "::", "fe80::2", "fec0::2", "fd12::2", "ff0e::2", "2001:db8::2"),
        # IPv6 forms that hold 127.0.0.1.
        *("::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::"),
    ],
)
def test_these_addresses_are_not_public(address):
    assert not destinations._is_public(address)


def test_addresses_just_outside_the_private_ranges_are_public():
    outside = [ip_address("172.16.0.0") - 1, ip_address("2001:db9::")]

    assert all(destinations._is_public(str(address)) for address in outside)


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "127.1", "2130706433", "0x7f000001", "[::ffff:127.0.0.1]", "inside.test"]
)
async def test_public_refuses_this_machine_however_it_is_written(
    public_site, receiver, resolver, host
):
    resolver["inside.test"] = ["127.0.0.1"]
    client = JsonRpc(public_site)

    with fails(client, "INVALID_PARAMS", match="public addresses"):
        await client.send("a", configuration=pushing_to(receiver.url.replace("127.0.0.1", host)))


async def test_public_needs_every_address_of_a_name_to_be_public(resolver, public):
    public.add("127.0.0.2")
    resolver["mixed.test"] = ["127.0.0.2", "127.0.0.1"]

    with pytest.raises(ForbiddenDestination):
        await Destinations("public").locate("http://mixed.test/")


async def test_a_name_that_does_not_resolve_is_refused(public_site):
    client = JsonRpc(public_site)

    with fails(client, "INVALID_PARAMS", match="does not resolve"):
        await client.send("a", configuration=pushing_to("http://nowhere.test/"))


async def test_delivery_connects_to_the_address_that_was_checked(
    public_site, receiver, resolver, public
):
    public.add("127.0.0.1")
    resolver["hooks.test"] = ["127.0.0.1"]

    await JsonRpc(public_site).send(
        "a", configuration=pushing_to(receiver.url.replace("127.0.0.1", "hooks.test"))
    )

    await receiver.hears("completed")
    assert receiver.posts[0].headers["host"] == f"hooks.test:{receiver.server_port}"
    # Once to register and once for each post: a look-up by the connection would be unchecked.
    assert resolver.asked.count("hooks.test") == 1 + len(receiver.posts)


async def test_a_name_that_turns_private_after_registration_gets_nothing(
    receiver, resolver, public, caplog
):
    public.add("127.0.0.2")
    resolver["hooks.test"] = ["127.0.0.2"]
    with site_of(webhooks="public") as site:
        client, url = JsonRpc(site), receiver.url.replace("127.0.0.1", "hooks.test")
        task = await client.send("order")
        await client.call(CREATE, taskId=task["id"], url=url)

        resolver["hooks.test"] = ["127.0.0.1"]
        await client.send("yes", taskId=task["id"])

    assert "'hooks.test' is not one" in caplog.text
    assert receiver.posts == []


async def test_a_host_taken_off_the_list_gets_nothing_more(receiver, tmp_path, caplog):
    store = f"sqlite:///{tmp_path}/desk.db"
    with site_of(webhooks=["127.0.0.1"], store=store) as site:
        task = await JsonRpc(site).send("order", configuration=pushing_to(receiver.url))
        await receiver.hears("input-required")

    with site_of(webhooks=["hooks.test"], store=store) as site:
        await JsonRpc(site).send("yes", taskId=task["id"])

    assert "sends no webhooks to '127.0.0.1'" in caplog.text
    assert receiver.news == ["working", "input-required"]


@pytest.mark.parametrize("status", [302, 307])
async def test_a_redirect_is_not_followed(rpc, receiver, status):
    receiver.reply, receiver.reply_headers = lambda post: status, {"Location": "/elsewhere"}

    await rpc.send("a", configuration=pushing_to(receiver.url))

    await receiver.hears("completed")
    assert [post.path for post in receiver.posts] == ["/hook"] * 3


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context, with a certificate for hooks.test that new agents trust."""
    private, _ = key_pair()
    key = serialization.load_pem_private_key(private.encode(), None)
    name, now = x509.Name.from_rfc4514_string("CN=hooks.test"), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("hooks.test")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    path = tmp_path / "hooks.pem"
    path.write_bytes(certificate.public_bytes(serialization.Encoding.PEM) + private.encode())
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


async def test_https_checks_the_certificate_against_the_name(
    tls, resolver, public, monkeypatch, caplog
):
    monkeypatch.setattr(webhooks, "ATTEMPTS", 1)
    public.add("127.0.0.1")
    resolver.update({"hooks.test": ["127.0.0.1"], "other.test": ["127.0.0.1"]})
    with Receiver(tls) as receiver, site_of(webhooks="public") as site:
        client, port = JsonRpc(site), receiver.server_port

        await client.send("a", configuration=pushing_to(f"https://hooks.test:{port}/right"))
        await receiver.hears("completed")
        await client.send("a", configuration=pushing_to(f"https://other.test:{port}/wrong"))
        await eventually(lambda: "ConnectError" in caplog.text)

    assert {post.path for post in receiver.posts} == {"/right"}
