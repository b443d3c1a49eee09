"""Request rate limits, in fixed windows of one minute."""

import time
from threading import Lock

from cachetools import LRUCache
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle
from rest_framework.views import APIView

from recommender.conf import get_config
from recommender.models import ApiKey, Visitor
from recommender.visitors import rate_limits


class FixedWindowThrottle(BaseThrottle):
    """A throttle whose window resets at the start of each minute."""

    def wait(self) -> float:
        return 60 - time.time() % 60


class RequestThrottle(FixedWindowThrottle):
    """Limits requests by API key, visitor or else client IP. Each process counts in memory."""

    max_per_minute = 3000
    _request_counts: LRUCache[object, int] = LRUCache(20_000)
    _lock = Lock()

    def allow_request(self, request: Request, view: APIView) -> bool:
        if not get_config().THROTTLE:
            return True
        caller = request.auth
        client_id = (
            (type(caller), caller.pk)
            if isinstance(caller, ApiKey | Visitor)
            else rate_limits.get_client_ip(request)
        )
        key = type(self), client_id, rate_limits.get_current_minute()
        with self._lock:
            request_count = self._request_counts[key] = self._request_counts.get(key, 0) + 1
        return request_count <= (caller if isinstance(caller, ApiKey) else self).max_per_minute


class NewVisitorThrottle(FixedWindowThrottle):
    """Limits new visitors by client IP, with a counter that all servers share."""

    max_per_minute = rate_limits.VISITORS_PER_MINUTE

    def allow_request(self, request: Request, view: APIView) -> bool:
        return rate_limits.consume_visitor_quota(request, self.max_per_minute)
