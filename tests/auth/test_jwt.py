"""Access tokens, in the shapes that real issuers give them."""

import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from any2a import to_a2a
from any2a.auth import Jwt, Tokens
from any2a.auth import issuer as issuer_module
from tests.auth.issuer import running_issuer
from tests.support import RpcError, Wire, answer, free_port


def who(turn):
    return turn.caller or "nobody"


async def refusal(wire):
    with pytest.raises(RpcError) as error:
        await wire.send("hi")
    return error.value


@pytest.fixture
def issuer():
    with running_issuer() as issuer:
        yield issuer


@pytest.fixture
def guarded(served, issuer):
    return served(who, auth=Jwt(issuer.url, audience="stock", scopes=["write"]))


@pytest.mark.parametrize(
    "discovery",
    ["/tenant/.well-known/openid-configuration", "/.well-known/oauth-authorization-server/tenant"],
)
async def test_a_token_of_a_discovered_issuer_signs_in(guarded, issuer, discovery):
    issuer.discovery = discovery
    for token in (issuer.token(), issuer.token(scope=None, scp=["write"], aud=["x", "stock"])):
        assert answer(await Wire(guarded, token).send("hi")) == "alice"
    assert issuer.fetches == 1
    card = await Wire(guarded).card()
    assert card["securityRequirements"] == [{"schemes": {"openId": {"list": ["write"]}}}]


async def test_a_token_that_is_not_valid_gets_401(guarded, issuer):
    for token in [
        issuer.token(exp=time.time() - 100),
        issuer.token(exp=None),
        issuer.token(nbf=time.time() + 100),
        issuer.token(aud="pricing"),
        issuer.token(aud=None),
        issuer.token(iss=f"{issuer.url}/other"),
        issuer.token(sub=None),
        issuer.token(key=ec.generate_private_key(ec.SECP256R1())),
        issuer.token(key="x" * 32, algorithm="HS256"),
        issuer.token(algorithm="none"),
        "a.b.c",
    ]:
        assert (await refusal(Wire(guarded, token))).status == 401


async def test_a_claim_of_the_wrong_type_gets_401(guarded, issuer):
    for wrong in (True, float("inf"), [["write"]], {"write": 1}):
        for claim in ("scope", "scp", "sub", "client_id", "aud", "exp"):
            without = {"scp": {"scope": None}, "client_id": {"sub": None}}.get(claim, {})
            token = issuer.token(**without, **{claim: wrong})
            assert (await refusal(Wire(guarded, token))).status == 401, (claim, wrong)
    for claims in ({"scope": 5}, {"sub": 5}, {"nbf": [1]}, {"iat": float("inf")}):
        assert (await refusal(Wire(guarded, issuer.token(**claims)))).status == 401, claims


async def test_an_issuer_that_serves_nonsense_gets_503(guarded, issuer, monkeypatch):
    monkeypatch.setattr(issuer_module, "REFETCH_PAUSE_SECONDS", 0)
    wire, junk = Wire(guarded, issuer.token()), [None, [], [{}], 5, "keys", {}]
    key_sets = [*junk, *({"keys": keys} for keys in [*junk, [5], [{"kty": []}]])]
    urls = [*junk, "http://127.0.0.1:port/", "http://127.0.0.1:99999/"]
    discoveries = [*junk, *({"issuer": issuer.url, "jwks_uri": url} for url in urls)]
    for path, documents in [("/tenant/keys", key_sets), (issuer.discovery, discoveries)]:
        for document in documents:
            issuer.instead = {path: document}
            assert (await refusal(wire)).status == 503, document
    issuer.instead = {}
    assert answer(await wire.send("hi")) == "alice"


async def test_a_token_without_the_scope_gets_403(guarded, issuer):
    error = await refusal(Wire(guarded, issuer.token(scope="read writer")))
    assert error.status == 403
    assert 'error="insufficient_scope", scope="write"' in error.headers["WWW-Authenticate"]


async def test_a_new_key_is_picked_up_and_the_old_one_dropped(guarded, issuer, monkeypatch):
    monkeypatch.setattr(issuer_module, "REFETCH_PAUSE_SECONDS", 0)
    old = issuer.token()
    await Wire(guarded, old).send("hi")
    issuer.rotate("second")
    assert answer(await Wire(guarded, issuer.token()).send("hi")) == "alice"
    assert (await refusal(Wire(guarded, old))).status == 401


async def test_unknown_key_ids_do_not_flood_the_issuer(guarded, issuer, monkeypatch):
    monkeypatch.setattr(issuer_module, "REFETCH_PAUSE_SECONDS", 600)
    for number in range(5):
        token = jwt.encode({"iss": issuer.url}, issuer.key, "ES256", {"kid": str(number)})
        assert (await refusal(Wire(guarded, token))).status == 401
    assert issuer.fetches == 1


async def test_while_the_issuer_is_down_known_keys_still_work(guarded, issuer, monkeypatch):
    monkeypatch.setattr(issuer_module, "REFETCH_PAUSE_SECONDS", 0)
    monkeypatch.setattr(issuer_module, "KEYS_LAST_SECONDS", 0)
    wire = Wire(guarded, issuer.token())
    issuer.up = False
    assert (await refusal(wire)).status == 503
    for issuer.up in (True, False):
        assert answer(await wire.send("hi")) == "alice"


async def test_a_token_without_the_callers_claim_gets_401(served, issuer):
    auth = Jwt(issuer.url, audience="stock", caller=lambda claims: claims["oid"])
    server = served(who, auth=auth)
    assert answer(await Wire(server, issuer.token(oid="7")).send("hi")) == "7"
    assert (await refusal(Wire(server, issuer.token()))).status == 401


async def test_the_callers_id_is_always_text(served, issuer):
    auth = Jwt(issuer.url, audience="stock", caller=lambda claims: claims["user"]["id"])
    server = served(lambda turn: repr(turn.caller), auth=auth)
    assert answer(await Wire(server, issuer.token(user={"id": 7})).send("hi")) == "'7'"
    for user in ("alice", {"id": ["alice"]}):
        assert (await refusal(Wire(server, issuer.token(user=user)))).status == 401


def test_unsafe_jwt_settings_are_refused():
    with pytest.raises(ValueError, match="https"):
        Jwt("http://login.example.com", audience="stock")
    issuers = [Jwt(f"https://{name}.example.com", audience="stock") for name in "ab"]
    with pytest.raises(ValueError, match="same 'sub'"):
        to_a2a(who, auth=issuers)


async def test_entras_application_roles_count_only_when_asked_for(served, guarded, issuer):
    machine = issuer.token(scope=None, roles=["write"], sub="job")
    assert (await refusal(Wire(guarded, machine))).status == 403

    for_people = Jwt(issuer.url, audience="stock", scopes=["write"])
    for_machines = Jwt(issuer.url, audience="stock", scopes=["write"], scope_claim="roles")
    both = served(who, auth=[for_people, for_machines])
    assert answer(await Wire(both, machine).send("hi")) == "job"
    assert answer(await Wire(both, issuer.token()).send("hi")) == "alice"
    assert (await refusal(Wire(both, issuer.token(scope=None, roles=["read"])))).status == 403
    assert (await refusal(Wire(served(who, auth=for_machines), issuer.token()))).status == 403


async def test_entras_two_versions_are_two_issuers(served, issuer):
    with running_issuer() as first_version:
        issuers = (issuer, first_version)
        auth = [Jwt(each.url, audience="stock", caller=lambda c: c["oid"]) for each in issuers]
        server = served(who, auth=auth)
        for each in issuers:
            assert answer(await Wire(server, each.token(oid="7")).send("hi")) == "7"


async def test_cognitos_client_id_counts_only_when_asked_for(served, guarded, issuer):
    machine = issuer.token(aud=None, client_id="stock", sub="job")
    assert (await refusal(Wire(guarded, machine))).status == 401

    auth = Jwt(issuer.url, audience=["stock", "billing"], audience_claim="client_id")
    server = served(who, auth=auth)
    assert answer(await Wire(server, machine).send("hi")) == "job"
    for claims in [
        {"aud": None, "client_id": "pricing"},
        {"aud": None},
        {"aud": "another-api", "client_id": "stock"},
        {"aud": "stock", "token_use": "id"},
    ]:
        assert (await refusal(Wire(server, issuer.token(**claims)))).status == 401, claims


async def test_the_log_says_why_a_token_was_refused_and_its_sender_is_not_told(
    guarded, issuer, caplog
):
    for token, cause in [
        ("not-a-jwt", "It is not a JWT"),
        (issuer.token(iss=f"{issuer.url}/"), f"is '{issuer.url}/', and not exactly '{issuer.url}'"),
        (issuer.token(iss="a\nERROR forged" * 500), r"Its issuer is 'a\nERROR"),
        (jwt.encode({"iss": issuer.url}, issuer.key, "ES256", {"kid": "x"}), "has no key 'x'"),
        (issuer.token(key=ec.generate_private_key(ec.SECP256R1())), "verification failed"),
        (issuer.token(exp=1), "has expired"),
        (issuer.token(aud="account"), "Its 'aud' is 'account', and audience= has ['stock']"),
        (issuer.token(aud="stock room"), "Its 'aud' is 'stock room'"),
        (issuer.token(aud=None, client_id="stock"), 'audience_claim="client_id"'),
        (issuer.token(scope="read"), "It lacks ['write']: its 'scope' has ['read']"),
        (issuer.token(scope=None, roles=["write"]), 'scope_claim="roles"'),
        (issuer.token(sub=None), "names no caller"),
    ]:
        caplog.clear()
        error = await refusal(Wire(guarded, token))
        [line] = [each.getMessage() for each in caplog.records if each.name == "any2a"]
        assert cause in line
        assert len(line) < 400 and "\n" not in line and token not in line
        assert cause not in str(error)


async def test_bad_tokens_cannot_flood_the_log(served, issuer, caplog, monkeypatch):
    monkeypatch.setattr("any2a.server.bindings.access._LOGGED_PER_MINUTE", 1)
    wire = Wire(served(who, auth=Jwt(issuer.url, audience="stock")), "junk")
    for _ in range(3):
        await refusal(wire)
    assert caplog.text.count("Refused a token") == 1


async def test_a_secret_that_another_scheme_takes_logs_nothing(served, issuer, caplog):
    auth = [Jwt(issuer.url, audience="stock"), Tokens({"s3cret": "bob"})]
    assert answer(await Wire(served(who, auth=auth), "s3cret").send("hi")) == "bob"
    assert "Refused" not in caplog.text


async def test_keys_on_loopback_do_not_come_through_a_proxy(guarded, issuer, monkeypatch):
    async with Wire(guarded, issuer.token()).client() as client:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
        monkeypatch.setenv("no_proxy", "")
        assert (await client.get("/tasks")).status_code == 200


async def test_a_turn_reads_the_claims_of_its_token(served, issuer):
    server = served(lambda turn: turn.claims["team"], auth=Jwt(issuer.url, audience="stock"))
    assert answer(await Wire(server, issuer.token(team="north")).send("hi")) == "north"
