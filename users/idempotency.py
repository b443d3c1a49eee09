"""Runs a form submission once, however often the browser sends it.

Django masks the CSRF token differently in each rendered page, so a repeated request with the same
token and fields, from the same browser, is the same submission. It waits for the first, and
receives the same redirect.
"""

import hashlib
import json
import secrets
import time
from collections.abc import Callable

from django.conf import settings
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import render
from django.utils.crypto import salted_hmac

PENDING = "pending"
PENDING_TTL_SECONDS = 600
REPLAY_TTL_SECONDS = 30
WAIT_TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 0.05
NONCE_BYTES = 16


class IdempotentFormMiddleware:
    """Replays the redirect and the cookies of a form submission to its duplicates.

    It must precede the session and CSRF middleware: it stores their cookies, and a duplicate of a
    sign-in may carry the rotated CSRF cookie with the previous token.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if not _is_form_submission(request):
            return self.get_response(request)
        fingerprint = _compute_fingerprint(request)
        key = f"form:{fingerprint.hex()}"
        if cache.add(key, PENDING, PENDING_TTL_SECONDS):
            response = self.get_response(request)
            if response.status_code in (302, 303):
                entry = _encrypt_redirect(request, response, fingerprint)
                cache.set(key, entry, REPLAY_TTL_SECONDS)
            else:
                # A form that succeeds redirects. Any other response is safe to compute again.
                cache.delete(key)
            return response
        deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
        while (entry := cache.get(key)) == PENDING:
            if time.monotonic() > deadline:
                return render(request, "409.html", status=409)
            time.sleep(POLL_INTERVAL_SECONDS)
        if entry:
            response, original_cookies = _decrypt_redirect(entry, fingerprint)
            if _is_same_browser(request, original_cookies, response):
                return response
        return self.get_response(request)


def _is_form_submission(request: HttpRequest) -> bool:
    """Return whether `request` submits a page's form.

    Background requests are excluded: they set a state rather than toggle it, and do not redirect.
    So are scripts that send the cookie's unmasked token, which is the same for every submission.
    """
    return (
        request.method == "POST"
        and not request.path_info.startswith("/api/")
        and "X-Requested-With" not in request.headers
        and len(request.POST.get("csrfmiddlewaretoken", "")) == CSRF_TOKEN_LENGTH
    )


def _compute_fingerprint(request: HttpRequest) -> bytes:
    """Return a keyed digest of the URL, the origin, the fields and the files of `request`.

    The origin stops another site from replaying its own sign-in in a visitor's browser: the CSRF
    check rejects that origin, so no redirect is ever stored for it.
    """
    file_digests = []
    for field_name in request.FILES:
        for file in request.FILES.getlist(field_name):
            digest = hashlib.sha256()
            for chunk in file.chunks():
                digest.update(chunk)
            file.seek(0)
            file_digests.append([field_name, digest.hexdigest()])
    fields = list(request.POST.lists())
    parts = [request.get_full_path(), request.headers.get("Origin"), fields, file_digests]
    return salted_hmac(__name__, json.dumps(parts), algorithm="sha256").digest()


def _get_browser_cookies(request: HttpRequest) -> dict[str, str]:
    """Return the CSRF and session cookies of `request`. An absent one is an empty string."""
    names = settings.CSRF_COOKIE_NAME, settings.SESSION_COOKIE_NAME
    return {name: request.COOKIES.get(name, "") for name in names}


def _is_same_browser(
    request: HttpRequest, original_cookies: dict[str, str], response: HttpResponse
) -> bool:
    """Return whether `request` has the first request's cookies, or those that `response` set.

    A replay skips the CSRF check, so this stops a copy of the page from obtaining the cookies.
    """
    new_cookies = {name: morsel.value for name, morsel in response.cookies.items()}
    return all(
        value in (original_cookies[name], new_cookies.get(name))
        for name, value in _get_browser_cookies(request).items()
    )


def _encrypt_redirect(request: HttpRequest, response: HttpResponse, fingerprint: bytes) -> bytes:
    """Serialise `response` so that only a duplicate request can read the tokens in its cookies.

    The cache stores a digest of its key, so the database does not contain `fingerprint`.
    """
    cookies = [[name, morsel.value, dict(morsel)] for name, morsel in response.cookies.items()]
    parts = [response.status_code, dict(response.headers), cookies, _get_browser_cookies(request)]
    plaintext = json.dumps(parts).encode()
    nonce = secrets.token_bytes(NONCE_BYTES)
    return nonce + _apply_keystream(plaintext, fingerprint + nonce)


def _decrypt_redirect(entry: bytes, fingerprint: bytes) -> tuple[HttpResponse, dict[str, str]]:
    """Return the stored response, and the browser cookies of the request that produced it."""
    plaintext = _apply_keystream(entry[NONCE_BYTES:], fingerprint + entry[:NONCE_BYTES])
    status, headers, cookies, original_cookies = json.loads(plaintext)
    response = HttpResponse(status=status, headers=headers | {"Content-Length": "0"})
    for name, value, attributes in cookies:
        response.cookies[name] = value
        response.cookies[name].update(attributes)
    return response, original_cookies


def _apply_keystream(data: bytes, key: bytes) -> bytes:
    keystream = hashlib.shake_256(key).digest(len(data))
    return bytes(left ^ right for left, right in zip(data, keystream, strict=True))
