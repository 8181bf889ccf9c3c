"""Whether an address on a card answers, in the version and with the auth that the card declares."""

from importlib.util import find_spec

from a2a.types import AgentCard, AgentInterface

from any2a.cli.arguments import Connection
from any2a.cli.findings import Finding, error, ok, warning
from any2a.cli.probing import Outcome, Probe, origin, probe
from any2a.client.transport.addresses import Address
from any2a.wire.hosts import is_loopback

_SET_URL = "Put the address that callers use on the card (in any2a: url=, or --url)."


async def check_address(
    interface: AgentInterface, card: AgentCard, card_url: str, connection: Connection
) -> list[Finding]:
    name = f"{interface.protocol_binding} {interface.protocol_version} at {interface.url}"
    if finding := _reason_not_to_try(name, interface, card_url):
        return [finding]

    home = Address.parse(card_url)
    anonymous = await probe(interface, {}, connection.timeout, home)
    at_home = interface.protocol_binding != "GRPC" and origin(interface.url) == origin(card_url)
    is_open = anonymous.outcome is Outcome.SPEAKS and _requires_auth(card)
    if is_open and home.query:
        # The query may be the credential.
        is_open = (await probe(interface, {}, connection.timeout, None)).outcome is Outcome.SPEAKS
    if is_open:
        findings = [
            error(
                f"{name} answers without credentials, though the card requires them.",
                "Enforce auth on this address, or take the requirement off the card.",
            )
        ]
    elif anonymous.outcome is not Outcome.WANTS_CREDENTIALS:
        findings = [_judge(name, anonymous)]
    elif not card.security_schemes:
        findings = [
            error(
                f"{name} wants credentials ({anonymous.detail}), but the card declares none.",
                "Declare securitySchemes on the card, so that callers know what to send.",
            )
        ]
    elif at_home and connection.headers:
        signed_in = await probe(interface, connection.headers, connection.timeout, home)
        findings = [_judge(name, signed_in, manner=", with credentials only")]
    else:
        hint = "Pass --token or --header to try it." if at_home else "None go to another origin."
        findings = [ok(f"{name} wants credentials, as declared. {hint}")]

    if not at_home and interface.protocol_binding != "GRPC":
        moved = f"{name} is on another origin than {card_url}, which careful clients refuse."
        findings.append(warning(moved, _SET_URL))
    return findings


def _requires_auth(card: AgentCard) -> bool:
    """Requirements are alternatives, and an empty one lets anyone in."""
    requirements = card.security_requirements
    return bool(requirements) and all(requirement.schemes for requirement in requirements)


def _reason_not_to_try(name: str, interface: AgentInterface, card_url: str) -> Finding | None:
    binding, (scheme, host, _) = interface.protocol_binding, origin(interface.url)
    if binding not in ("JSONRPC", "HTTP+JSON", "GRPC"):
        return warning(f"{name} was not tried.", "The usual bindings: JSONRPC, HTTP+JSON, GRPC.")
    if not host or (binding != "GRPC" and scheme not in ("http", "https")):
        return error(f"{name} is not a full address.", _SET_URL)
    if host in ("0.0.0.0", "::"):
        return error(f"{name} is an address to listen on, not one to call.", _SET_URL)
    if is_loopback(host) and not is_loopback(origin(card_url)[1]):
        return error(f"{name} leads each caller to its own machine.", _SET_URL)
    if binding == "GRPC" and not find_spec("grpc"):
        return warning(f"{name} was not tried.", "Install any2a with its 'grpc' extra.")
    return None


def _judge(name: str, result: Probe, *, manner: str = "") -> Finding:
    match result.outcome:
        case Outcome.SPEAKS:
            return ok(f"{name} answers{manner}.")
        case Outcome.WANTS_CREDENTIALS:
            problem = "refuses your credentials"
            cure = "Check that they are valid, of the declared kind, and have the needed scopes."
        case Outcome.WRONG_VERSION:
            problem = "refuses that version"
            cure = "Serve that protocol version, or take it off the card."
        case Outcome.NOT_A2A:
            problem = "does not answer as declared"
            cure = "Check the path, binding and version on the card, and what a proxy passes on."
        case Outcome.SILENT:
            problem, cure = "does not answer", _SET_URL
    return error(f"{name} {problem} ({result.detail}).", cure)
