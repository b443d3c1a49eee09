"""Signed click-tracking links, and local redirects."""

from typing import NamedTuple, Self
from urllib.parse import urlencode

from django.core import signing
from django.http import HttpRequest, HttpResponseRedirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

SALT = "recommender.link"


class Link(NamedTuple):
    """The payload of a click-tracking URL."""

    catalogue: str
    slate: str
    key: str
    target_url: str

    @property
    def url(self) -> str:
        """The tracking URL, signed so that a client cannot change `target_url`."""
        token = signing.Signer(salt=SALT).sign_object(list(self))
        return f"{reverse('recommender:click')}?{urlencode({'link': token}, safe=':')}"

    @classmethod
    def from_token(cls, token: str) -> Self:
        """Decode `token`. Raise BadSignature if it is invalid."""
        return cls(*signing.Signer(salt=SALT).unsign_object(token))


def is_local_url(url: str) -> bool:
    return url.startswith("/") and url_has_allowed_host_and_scheme(url, None)


def go_back(request: HttpRequest) -> HttpResponseRedirect:
    """Redirect to the form's `next` field if it is a local URL, and otherwise to "/"."""
    url = request.POST.get("next", "")
    return HttpResponseRedirect(url if is_local_url(url) else "/")
