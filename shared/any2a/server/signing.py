"""Signing the card."""

import hashlib
from collections.abc import Callable

from a2a.types import AgentCard
from a2a.utils.signing import ProtectedHeader, create_agent_card_signer
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

_CURVES = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512"}


def card_signer(pem: str | bytes) -> Callable[[AgentCard], AgentCard]:
    pem = pem.encode() if isinstance(pem, str) else pem
    problem = (
        "signing_key= takes the text of an unencrypted RSA, EC or Ed25519 private key, as PEM."
    )
    try:
        key = serialization.load_pem_private_key(pem, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError(problem) from None
    if isinstance(key, rsa.RSAPrivateKey):
        algorithm = "RS256"
    elif isinstance(key, ed25519.Ed25519PrivateKey):
        algorithm = "EdDSA"
    elif isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in _CURVES:
        algorithm = _CURVES[key.curve.name]
    else:
        raise ValueError(problem)
    public = key.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    # a2a-sdk's type asks for a `jku` too, but JWS allows none that is null.
    header: ProtectedHeader = {  # type: ignore[typeddict-item]
        "alg": algorithm,
        "kid": hashlib.sha256(public).hexdigest()[:16],
        "typ": "JOSE",
    }
    return create_agent_card_signer(pem, header)
