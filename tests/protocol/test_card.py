"""The card: where it is, what it claims, its cache headers, its signature, and the extended one."""

import json
from email.utils import parsedate_to_datetime

import httpx
import pytest
from a2a.client.card_resolver import parse_agent_card
from a2a.utils.proto_utils import validate_proto_required_fields
from a2a.utils.signing import InvalidSignaturesError, create_signature_verifier
from jwt.utils import base64url_decode

from any2a import serve, to_a2a
from any2a.auth import Tokens
from tests.protocol.bindings import JsonRpc
from tests.protocol.keys import MAKERS, key_pair
from tests.protocol.rigs import desk, fails, site_of

CARD = "/.well-known/agent-card.json"
PUBLIC = "https://agents.example.com/desk"


def fetch(server, **headers):
    return httpx.get(server.url + CARD, headers=headers)


def interfaces(card):
    fields = ("protocolVersion", "protocolBinding", "url")
    return [tuple(map(each.get, fields)) for each in card["supportedInterfaces"]]


def test_the_card_needs_no_credentials_and_is_at_the_old_path_too(site):
    card = fetch(site).json()

    assert httpx.get(f"{site.url}/.well-known/agent.json").json() == card
    validate_proto_required_fields(parse_agent_card(card))


def test_by_default_the_card_claims_json_rpc_rest_and_streaming():
    with serve(desk) as server:
        card = fetch(server).json()

    assert interfaces(card) == [
        ("1.0", "JSONRPC", f"{server.url}/"),
        ("1.0", "HTTP+JSON", server.url),
        ("0.3", "JSONRPC", f"{server.url}/"),
        ("0.3", "HTTP+JSON", server.url),
    ]
    assert [name for name, claimed in card["capabilities"].items() if claimed] == ["streaming"]
    assert not {"securitySchemes", "signatures"} & set(card)


def test_the_card_claims_what_is_turned_on(site):
    card = fetch(site).json()

    assert {("1.0", "GRPC", site.grpc), ("0.3", "GRPC", site.grpc)} < set(interfaces(card))
    assert all(card["capabilities"][name] for name in ("pushNotifications", "extendedAgentCard"))
    ((name, scheme),) = card["securitySchemes"].items()
    assert scheme["httpAuthSecurityScheme"]["scheme"].lower() == "bearer"
    assert [list(each["schemes"]) for each in card["securityRequirements"]] == [[name]]


def test_an_unchanged_card_is_not_sent_again(site):
    first = fetch(site)

    again = fetch(site, **{"If-None-Match": first.headers["etag"]})

    assert (again.status_code, again.content) == (304, b"")
    assert again.headers["etag"] == first.headers["etag"]
    assert fetch(site, **{"If-None-Match": '"stale"'}).json() == first.json()
    assert parsedate_to_datetime(first.headers["last-modified"]).tzname() == "UTC"


def test_only_a_card_with_a_fixed_address_may_be_shared_by_a_cache(plain_site):
    here, there = fetch(plain_site), fetch(plain_site, Host="agents.example.com")
    assert here.headers["cache-control"] == "private, max-age=300"
    assert here.headers["etag"] != there.headers["etag"]

    with serve(desk, url=PUBLIC) as server:
        here, there = fetch(server), fetch(server, Host="other.example.com")
    assert here.headers["cache-control"] == "public, max-age=300"
    assert here.json() == there.json()


def test_replicas_agree_on_the_tag_until_the_card_changes():
    key, _ = key_pair()
    tags = []
    for version in ("1.0.0", "1.0.0", "1.1.0"):
        with serve(desk, url=PUBLIC, version=version, signing_key=key) as server:
            tags.append(fetch(server).headers["etag"])

    assert tags[0] == tags[1] != tags[2]


@pytest.mark.parametrize("algorithm", MAKERS)
def test_the_signature_covers_the_card_as_edited(algorithm):
    private, public = key_pair(algorithm)
    verify = create_signature_verifier(lambda key_id, key_url: public, [algorithm])

    def edit(card):
        card.description = "Meubles d'été 🪑"

    with serve(desk, url=PUBLIC, card=edit, signing_key=private) as server:
        fetch(server)
        card = parse_agent_card(fetch(server).json())

    verify(card)
    (signature,) = card.signatures
    header = json.loads(base64url_decode(signature.protected))
    assert header == {"alg": algorithm, "typ": "JOSE", "kid": header["kid"]}
    card.supported_interfaces[0].url = "https://other.example.com/"
    with pytest.raises(InvalidSignaturesError):
        verify(card)


def test_signing_needs_a_private_key_and_a_fixed_address():
    private, public = key_pair()

    with pytest.raises(ValueError, match="url="):
        to_a2a(desk, signing_key=private)
    for wrong in (public, "card-key.pem", b"", 5):
        with pytest.raises(ValueError, match="private key, as PEM"):
            to_a2a(desk, url=PUBLIC, signing_key=wrong)


async def test_the_extended_card_shows_more_than_the_public_one(client, site):
    extended = await client.call("GetExtendedAgentCard")
    public = fetch(site).json()

    assert [skill["id"] for skill in extended["skills"]] == ["desk", "refund"]
    assert [skill["id"] for skill in public["skills"]] == ["desk"]
    assert interfaces(extended) == interfaces(public)


def test_an_extended_card_over_grpc_needs_a_fixed_address():
    with pytest.raises(ValueError, match="url="):
        to_a2a(desk, extended_card=lambda card: None, grpc_port=50051)


async def test_without_auth_nobody_gets_the_extended_card(binding):
    with site_of(extended_card=lambda card: None) as site:
        client = binding(site)
        with fails(client, "UNAUTHENTICATED"):
            await client.call("GetExtendedAgentCard")


async def test_the_extended_card_is_signed_too():
    private, public = key_pair()

    def extend(card):
        card.description = "For staff."

    options = {"auth": Tokens({"a": "ann"}), "extended_card": extend, "signing_key": private}
    with site_of(**options) as site:
        card = parse_agent_card(await JsonRpc(site, "a").call("GetExtendedAgentCard"))

    assert card.description == "For staff."
    create_signature_verifier(lambda key_id, key_url: public, ["ES256"])(card)
