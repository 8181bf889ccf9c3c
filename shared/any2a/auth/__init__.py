"""Ways for callers to sign in: pass one, or a list, as `to_a2a(agent, auth=...)`."""

from any2a.auth.oauth import Jwt
from any2a.auth.shared_secrets import ApiKeys, Tokens

__all__ = ["ApiKeys", "Jwt", "Tokens"]
