"""Encrypts for the executor alone: anyone may seal, and only the holder of the secret can open."""

import hashlib
import hmac
import zlib
from base64 import b64decode, b64encode

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from .errors import UserError
from .secret import Secret

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
_SHORTEST_SECRET = 32
_MOST_BYTES = 16 * 2**20


def public_key(secret: Secret) -> str:
    return b64encode(_private_key(secret).public_key().public_bytes_raw()).decode()


def seal(content: bytes, public: str, label: str) -> str:
    """It opens only under the same `label`, so it cannot be passed off as another."""
    key = X25519PublicKey.from_public_bytes(b64decode(public))
    return b64encode(_SUITE.encrypt(zlib.compress(content), key, info=label.encode())).decode()


def unseal(sealed: str, secret: Secret, label: str) -> bytes | None:
    """None if it was sealed to another key or label, or has been altered."""
    try:
        packed = _SUITE.decrypt(b64decode(sealed), _private_key(secret), info=label.encode())
        return zlib.decompressobj().decompress(packed, _MOST_BYTES)
    except (InvalidTag, ValueError, zlib.error):
        return None


def keyed_digest(content: bytes, secret: Secret) -> str:
    return hmac.digest(_derived(secret, "pin"), content, "sha256").hex()[:20]


def _private_key(secret: Secret) -> X25519PrivateKey:
    return X25519PrivateKey.from_private_bytes(_derived(secret, "undo"))


def _derived(secret: Secret, purpose: str) -> bytes:
    if len(value := secret.read()) < _SHORTEST_SECRET:
        raise UserError(f"undo_key must be at least {_SHORTEST_SECRET} random characters.")
    return hashlib.sha256(f"{purpose}:{value}".encode()).digest()
