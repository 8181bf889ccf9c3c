"""Fixed-length keys for names that callers choose."""

import hashlib
import json


def key_of(*names: str | None) -> str:
    """Stored records are found by this, so it can never change."""
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:40]
