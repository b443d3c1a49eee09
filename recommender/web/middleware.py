"""Per-request visitor state, and the middleware that sets its cookie and cache headers."""

import logging
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.template.loader import render_to_string
from django.utils.cache import patch_cache_control, patch_vary_headers
from django.utils.decorators import decorator_from_middleware
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import escape_leading_slashes
from django.utils.translation import gettext

from recommender.exceptions import VisitorErasedError
from recommender.models import Visitor
from recommender.web.links import go_back

COOKIE_NAME = "personalise"
COOKIE_MAX_AGE = timedelta(days=365)
CACHE_FLAG = "_cache_update_cache"
"""Django's page cache sets this attribute of a request to True if it will store the response."""
OUTER_CACHE_MARKER = "outer cache"
"""Replaces that True for a cache outside the middleware, which respects its response headers."""

logger = logging.getLogger(__name__)


@dataclass
class RequestState:
    """What the plugin has resolved and decided during one request."""

    is_visitor_loaded: bool = False
    visitor: Visitor | None = None
    is_visitor_dependent: bool = False
    """Whether the response depends on the visitor."""
    cookie: str | None = None
    """The cookie value to set. An empty string deletes the cookie, and None leaves it unchanged."""


def get_request_state(request: HttpRequest) -> RequestState:
    state: RequestState = _get_attributes(request).setdefault("recommender_state", RequestState())
    return state


def _get_attributes(request: HttpRequest) -> dict[str, Any]:
    # DRF wraps the request that the middleware sees.
    return vars(getattr(request, "_request", request))


def mark_visitor_dependent(request: HttpRequest) -> None:
    """Mark the response as varying by visitor, and stop `cache_page` from storing it.

    `cache_page` runs before any middleware sets headers, so it would share a visitor's page.
    """
    get_request_state(request).is_visitor_dependent = True
    if _get_attributes(request).get(CACHE_FLAG) is True:
        _get_attributes(request)[CACHE_FLAG] = False
        _warn_not_cached(request.resolver_match.view_name if request.resolver_match else "A view")


@lru_cache(maxsize=256)
def _warn_not_cached(view_name: str) -> None:
    logger.warning(
        "%s depends on the visitor, so cache_page does not store it. To cache it for visitors "
        "without consent, put recommender.host.personal_page below cache_page.",
        view_name,
    )


def render_error(message: str, back_url: str, status: int) -> HttpResponse:
    """Return a page with `message` and a link to `back_url`."""
    context = {"message": message, "back_url": back_url}
    return HttpResponse(render_to_string("recommender/error.html", context), status=status)


class VisitorMiddleware(MiddlewareMixin):
    """Sets the visitor's cookie, and excludes personalised pages from shared caches."""

    def process_view(self, request: HttpRequest, *_: Any) -> None:
        if _get_attributes(request).get(CACHE_FLAG):
            _get_attributes(request)[CACHE_FLAG] = OUTER_CACHE_MARKER

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        """Handle a visitor that a concurrent request erased or merged into an account."""
        if not (isinstance(error, VisitorErasedError) and get_request_state(request).visitor):
            return None
        if request.method in ("GET", "HEAD"):
            return HttpResponseRedirect(escape_leading_slashes(request.get_full_path()))
        # The view may have had side effects, so an unsafe request is not retried.
        message = gettext("Your history has just been erased or moved. Please go back and reload.")
        return render_error(message, go_back(request).url, 409)

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        state = get_request_state(request)
        if state.is_visitor_dependent:
            patch_vary_headers(response, ["Cookie"])
        if (state.is_visitor_dependent and state.visitor) or state.cookie is not None:
            patch_cache_control(response, private=True, no_cache=True, max_age=0)
        if state.cookie:
            secure = settings.SESSION_COOKIE_SECURE or request.is_secure()
            response.set_cookie(
                COOKIE_NAME,
                state.cookie,
                COOKIE_MAX_AGE,
                secure=secure,
                httponly=True,
                samesite="Lax",
            )
        elif state.cookie is not None:
            response.delete_cookie(COOKIE_NAME)
        return response


personal_page = decorator_from_middleware(VisitorMiddleware)
"""A view decorator. Below `cache_page`, it lets the page be cached for visitors without consent."""
