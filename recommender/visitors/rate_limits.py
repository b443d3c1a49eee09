"""A limit on new visitors for each IP address, counted in the database for all servers."""

import ipaddress
import time

from django.http import HttpRequest
from django.utils.crypto import salted_hmac
from rest_framework.settings import api_settings

from recommender.conf import get_config
from recommender.db import upserts
from recommender.models.visitors import RateLimitCounter

VISITORS_PER_MINUTE = 600


def get_client_ip(request: HttpRequest) -> str:
    """Return the client's IP address or IPv6 /64, trusting only `NUM_PROXIES` forwarded entries."""
    client_ip: str = request.META.get("REMOTE_ADDR", "")
    forwarded = request.META.get("HTTP_X_FORWARDED_FOR", "")
    if forwarded and (proxy_count := api_settings.NUM_PROXIES):
        client_ip = forwarded.split(",")[-proxy_count:][0].strip()
    # Some proxies append the client's port, which differs between requests.
    if client_ip.count(":") < 2:
        return client_ip.partition(":")[0]
    try:
        parsed = ipaddress.IPv6Address(client_ip.removeprefix("[").partition("]")[0])
    except ValueError:
        return client_ip
    # One subscriber is allocated a whole /64.
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((parsed, 64), strict=False))


def consume_visitor_quota(request: HttpRequest, per_minute: int = VISITORS_PER_MINUTE) -> bool:
    """Count a new visitor, or return False if the client has reached `per_minute`."""
    if not get_config().THROTTLE:
        return True
    digest = salted_hmac(__name__, get_client_ip(request), algorithm="sha256").hexdigest()
    return upserts.increment_rate_limit_counter(digest, get_current_minute(), per_minute)


def get_current_minute() -> int:
    return int(time.time() // 60)


def delete_expired_counters() -> None:
    RateLimitCounter.objects.exclude(minute=get_current_minute()).delete()
