"""Keyed digests of external ids, which the database alone cannot be used to confirm.

Each purpose has a random HMAC key that never changes, so its digests outlive a change of
`SECRET_KEY`. The database holds that key only in encrypted form.
"""

import hashlib
import hmac
import secrets
from contextlib import suppress

from django.conf import settings
from django.utils.crypto import salted_hmac

from recommender.exceptions import Refusal
from recommender.models import DigestKey

KEY_BYTES = 32


def compute_keyed_digest(key: bytes, value: str) -> str:
    """Return the hexadecimal HMAC-SHA256 of `value` under a key from `get_digest_key`."""
    return hmac.digest(key, value.encode(), "sha256").hex()


def get_digest_key(purpose: str) -> bytes:
    """Return the key for `purpose`, creating it on first use.

    Raises `Refusal` if neither `SECRET_KEY` nor a fallback decrypts it: a new key would silently
    stop every stored digest from matching.
    """
    defaults = _encrypt_key(secrets.token_bytes(KEY_BYTES))
    return _decrypt_key(DigestKey.objects.get_or_create(purpose=purpose, defaults=defaults)[0])


def reencrypt_digest_keys() -> None:
    """Encrypt under `SECRET_KEY` every key that is still under one of `SECRET_KEY_FALLBACKS`."""
    for stored_key in DigestKey.objects.all():
        with suppress(Refusal):
            _decrypt_key(stored_key)


def _encrypt_key(key: bytes) -> dict[str, str]:
    """Return the `DigestKey` field values for `key`."""
    fingerprint = hashlib.sha256(key).hexdigest()
    encrypted_key = _apply_keystream(key, fingerprint, settings.SECRET_KEY)
    return {"fingerprint": fingerprint, "encrypted_key": encrypted_key.hex()}


def _decrypt_key(stored_key: DigestKey) -> bytes:
    """Return the plaintext key. If a fallback secret decrypted it, store it re-encrypted."""
    encrypted_key, fingerprint = bytes.fromhex(stored_key.encrypted_key), stored_key.fingerprint
    for secret in settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS:
        key = _apply_keystream(encrypted_key, fingerprint, secret)
        if hashlib.sha256(key).hexdigest() == fingerprint:
            if secret != settings.SECRET_KEY:
                DigestKey.objects.filter(fingerprint=fingerprint).update(**_encrypt_key(key))
            return key
    message = (
        f"The digest key for {stored_key.purpose!r} was encrypted under another SECRET_KEY."
        " Add that key to SECRET_KEY_FALLBACKS, or replace the imported data."
    )
    raise Refusal(None, "secret_key_changed", message, 409)


def _apply_keystream(data: bytes, nonce: str, secret: str | bytes) -> bytes:
    """XOR `data` with an HMAC of `nonce` under `secret`. This both encrypts and decrypts."""
    keystream = salted_hmac("recommender.digest_key", nonce, secret, algorithm="sha256").digest()
    return bytes(left ^ right for left, right in zip(data, keystream, strict=True))
