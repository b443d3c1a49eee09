"""The client IP address and the cache keys of allauth's sign-in rate limits."""

from ipaddress import ip_network

from allauth.account.adapter import DefaultAccountAdapter
from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from recommender.host import get_client_ip


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]  # allauth ships no types.
    """Identifies a client as the limit on new visitors does."""

    def get_client_ip(self, request: HttpRequest) -> str:
        """Return the forwarded IP address, or the peer's if the forwarded one is invalid.

        allauth's own version raises an error if `X-Forwarded-For` is short or malformed.
        """
        try:
            return str(ip_network(get_client_ip(request), strict=False).network_address)
        except ValueError:
            return str(request.META["REMOTE_ADDR"])


def hash_cache_key(key: str, prefix: str, version: int) -> str:
    """Return a keyed digest of `key`, which contains an IP address or a username."""
    return salted_hmac(__name__, f"{prefix}:{version}:{key}", algorithm="sha256").hexdigest()
