"""Resolve a request's visitor, and manage consent. Nothing is stored before the prompt's answer.

The cookie holds `DECLINED` or an anonymous visitor's token. An account's visitor needs no cookie.
"""

import re
from contextlib import suppress
from typing import Any, Literal

from django.db import IntegrityError, transaction
from django.http import HttpRequest

from recommender.conf import get_config
from recommender.exceptions import Refusal
from recommender.models import Visitor
from recommender.signals import visitor_signing_in
from recommender.tracking.controls import merge_into_account
from recommender.visitors import lifecycle
from recommender.visitors.rate_limits import consume_visitor_quota
from recommender.web.middleware import COOKIE_NAME, get_request_state, mark_visitor_dependent

DECLINED = "no"
ANSWER_FIELD = "has_answered_consent"
"""An optional boolean field of the host's user. If it is set, having no visitor is a refusal."""
CRAWLER_PATTERN = re.compile(
    r"(?<!cu)bot\b|crawl|spider|slurp|preview|facebookexternalhit", re.IGNORECASE
)
PURPOSE_HEADERS = "Sec-Purpose", "Purpose", "X-Moz", "X-Sec-Purpose"


def visitor_of(request: HttpRequest) -> Visitor | None:
    """Return the account's or the cookie's visitor, or None. The result is cached per request."""
    mark_visitor_dependent(request)
    state = get_request_state(request)
    if not state.is_visitor_loaded:
        state.visitor, state.is_visitor_loaded = _resolve_visitor(request), True
    return state.visitor


def observed(request: HttpRequest) -> Visitor | None:
    """Return the visitor, or None for a crawler, a prefetch or another automated request."""
    visitor = visitor_of(request)
    return None if visitor is None or _is_automated(request) else visitor


def consent_of(request: HttpRequest) -> Literal["yes", "no", "unasked"]:
    """Return the request's consent status."""
    if visitor_of(request):
        return "yes"
    if get_config().CONSENT or _get_cookie(request) == DECLINED:
        return "no"
    return "no" if getattr(_get_user(request), ANSWER_FIELD, False) else "unasked"


def agree(request: HttpRequest) -> bool:
    """Create a visitor if needed, and return whether one exists. Creation is limited by IP."""
    # The host's `CONSENT` check takes precedence.
    if visitor_of(request) is None and not get_config().CONSENT:
        get_request_state(request).visitor = _create_visitor(request)
    return visitor_of(request) is not None


def decline(request: HttpRequest) -> bool:
    """Erase the request's visitors, and return whether there were any."""
    _record_answer(_get_user(request))
    request_visitors = {_get_account_visitor(request), _get_cookie_visitor(request)} - {None}
    for visitor in request_visitors:
        _erase_visitor(visitor)
    state = get_request_state(request)
    state.visitor, state.is_visitor_loaded = None, True
    state.cookie = "" if get_config().CONSENT else DECLINED
    return bool(request_visitors)


def merge_on_login(request: HttpRequest | None, user: Any, **_: Any) -> None:
    """Merge the anonymous visitor's history into the account of `user`."""
    if request is not None and (visitor := _get_cookie_visitor(request)):
        with suppress(Refusal):
            merge_unless_declined(visitor, user)
    elif request is not None and _get_cookie(request) == DECLINED:
        _record_answer(user)
    clear_browser_state(request)


def merge_unless_declined(visitor: Visitor, user: Any) -> None:
    """Merge the anonymous `visitor` into `user`, or erase it if `user` has refused consent.

    Signing in discards the visitor's token, after which its owner could not erase it.
    """
    visitor_signing_in.send(Visitor, visitor=visitor, user=user)
    has_answered = getattr(user, ANSWER_FIELD, False) and not get_config().CONSENT
    if has_answered and not lifecycle.visitor_of_account(user.pk):
        lifecycle.erase_visitor(visitor)
    else:
        merge_into_account(visitor, user.pk)
        _record_answer(user)


def _record_answer(user: Any) -> None:
    if getattr(user, ANSWER_FIELD, None) is False:
        setattr(user, ANSWER_FIELD, True)
        user.save(update_fields=[ANSWER_FIELD])


def clear_browser_state(request: HttpRequest | None, **_: Any) -> None:
    """Delete the token cookie and the cached visitor. A `DECLINED` cookie is retained."""
    if request is not None:
        state = get_request_state(request)
        state.visitor, state.is_visitor_loaded = None, False
        if _get_token(request):
            state.cookie = ""


def _resolve_visitor(request: HttpRequest) -> Visitor | None:
    consent_check = get_config().CONSENT
    if consent_check and not consent_check(request):
        # An account's history is retained, as this browser may not have been prompted yet. A
        # cross-site request omits the host's SameSite=Strict cookies, so it proves no withdrawal.
        if _get_token(request) and request.headers.get("Sec-Fetch-Site") != "cross-site":
            _erase_visitor(_get_cookie_visitor(request))
            get_request_state(request).cookie = ""
        return None
    visitor = _get_account_visitor(request) if _get_user(request) else _get_cookie_visitor(request)
    if visitor is None and consent_check and not _is_automated(request):
        return _create_visitor(request)
    return visitor


def _create_visitor(request: HttpRequest) -> Visitor | None:
    if not consume_visitor_quota(request):
        return None
    user, state = _get_user(request), get_request_state(request)
    # A concurrent request may have created the account's visitor.
    with suppress(IntegrityError), transaction.atomic():
        visitor, token = lifecycle.create_visitor(get_config().CONSENT_WORDING, user)
        if not user:
            state.cookie = token
        elif _get_cookie(request):
            state.cookie = ""
        return visitor
    return _get_account_visitor(request)


def _erase_visitor(visitor: Visitor | None) -> None:
    if visitor:
        with suppress(Refusal):
            lifecycle.erase_visitor(visitor)


def _get_user(request: HttpRequest) -> Any:
    user = getattr(request, "user", None)
    return user if user is not None and user.is_authenticated else None


def _get_account_visitor(request: HttpRequest) -> Visitor | None:
    return lifecycle.visitor_of_account(user.pk) if (user := _get_user(request)) else None


def _get_cookie_visitor(request: HttpRequest) -> Visitor | None:
    return lifecycle.find_visitor(token) if (token := _get_token(request)) else None


def _get_token(request: HttpRequest) -> str:
    return "" if (cookie := _get_cookie(request)) == DECLINED else cookie


def _get_cookie(request: HttpRequest) -> str:
    pending_cookie = get_request_state(request).cookie
    return request.COOKIES.get(COOKIE_NAME, "") if pending_cookie is None else pending_cookie


def _is_automated(request: HttpRequest) -> bool:
    headers = request.headers
    return bool(
        request.method == "HEAD"
        or any("prefetch" in headers.get(name, "") for name in PURPOSE_HEADERS)
        or headers.get("Sec-Fetch-Dest", "document") not in ("document", "empty")
        or CRAWLER_PATTERN.search(headers.get("User-Agent", "")[:500])
    )
