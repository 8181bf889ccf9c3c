"""Checking who signed a card."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from a2a.types import AgentCard

from any2a.adapter import needs_extra

if TYPE_CHECKING:
    from jwt import PyJWK

VerifyKey: TypeAlias = "str | bytes | PyJWK"


def signature_check(key: VerifyKey) -> Callable[[AgentCard], bool]:
    """Only public keys will do: with a shared secret, whoever can check a card can forge one."""
    with needs_extra("jwt"):
        from cryptography.exceptions import UnsupportedAlgorithm
        from cryptography.hazmat.primitives import serialization
        from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
        from jwt import PyJWK
    from a2a.utils.signing import SignatureVerificationError, create_signature_verifier

    problem = ValueError(
        "verify_key= must be an RSA, EC or Ed25519 public key, as PEM text or a jwt.PyJWK. "
        "A private key or a shared secret will not do."
    )
    if isinstance(key, PyJWK):
        public = key.key
    else:
        try:
            public = serialization.load_pem_public_key(
                key.encode() if isinstance(key, str) else key
            )
        except (ValueError, TypeError, UnsupportedAlgorithm) as error:
            raise problem from error
    match public:
        case rsa.RSAPublicKey():
            algorithms = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]
        case ec.EllipticCurvePublicKey():
            algorithms = ["ES256", "ES256K", "ES384", "ES512"]
        case ed25519.Ed25519PublicKey() | ed448.Ed448PublicKey():
            algorithms = ["EdDSA"]
        case _:
            raise problem
    pem = public.public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    verify = create_signature_verifier(lambda key_id, key_url: pem, algorithms)

    def is_signed(card: AgentCard) -> bool:
        try:
            verify(card)
        except SignatureVerificationError:
            return False
        return True

    return is_signed
