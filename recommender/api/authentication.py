"""Bearer authentication. A token identifies an anonymous visitor, an account or a server."""

from functools import partial
from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import AnonymousUser
from django.utils.functional import SimpleLazyObject
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from recommender.exceptions import Refusal
from recommender.models import ApiKey, Visitor
from recommender.visitors.api_keys import API_KEY_PREFIX, find_api_key
from recommender.visitors.lifecycle import find_visitor
from recommender.visitors.tokens import ACCOUNT_TOKEN_PREFIX, find_account

UNKNOWN_TOKEN_ERROR = "This token is unknown, or has been revoked.", "unknown_token"


def get_bearer_token(request: Request) -> str:
    """Return the request's bearer token, or an empty string."""
    scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
    return str(token.strip()) if scheme.lower() == "bearer" else ""


class BearerAuthentication(BaseAuthentication):
    """Sets `request.user` to the account, and `request.auth` to the visitor."""

    def authenticate(self, request: Request) -> tuple[Any, Visitor | ApiKey | None] | None:
        if not (token := get_bearer_token(request)):
            if request.META.get("HTTP_AUTHORIZATION"):
                raise AuthenticationFailed("Send `Authorization: Bearer TOKEN`.")
            return None
        if token.startswith(API_KEY_PREFIX):
            return self.authenticate_api_key(token)
        if token.startswith(ACCOUNT_TOKEN_PREFIX):
            if account := find_account(token):
                user_id, visitor = account
                # Lazy, because most requests need only the visitor.
                return SimpleLazyObject(partial(_load_user, user_id)), visitor
        elif visitor := find_visitor(token):
            return AnonymousUser(), visitor
        raise AuthenticationFailed(*UNKNOWN_TOKEN_ERROR)

    def authenticate_api_key(self, token: str) -> tuple[Any, ApiKey]:
        message = (
            "An API key is accepted only under `server/` and `staff/`. "
            "Use `server/rankings/` and `server/events/`, which take your own ids."
        )
        raise Refusal(None, "key_not_accepted", message, 403)

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class AccountTokenAuthentication(BearerAuthentication):
    """Ignores visitor tokens, so that a client whose visitor was erased can consent again."""

    def authenticate(self, request: Request) -> tuple[Any, Visitor | ApiKey | None] | None:
        return (
            super().authenticate(request)
            if get_bearer_token(request).startswith((ACCOUNT_TOKEN_PREFIX, API_KEY_PREFIX))
            else None
        )


class StaffAuthentication(BearerAuthentication):
    """Also accepts an API key, to which it sets `request.auth`."""

    def authenticate_api_key(self, token: str) -> tuple[Any, ApiKey]:
        if api_key := find_api_key(token):
            return AnonymousUser(), api_key
        raise AuthenticationFailed("This API key is unknown, or has been revoked.", "unknown_key")


class ApiKeyAuthentication(StaffAuthentication):
    """Accepts only an API key."""

    def authenticate(self, request: Request) -> tuple[Any, ApiKey]:
        if (token := get_bearer_token(request)).startswith(API_KEY_PREFIX):
            return self.authenticate_api_key(token)
        message = "Send an API key, from `create_api_key`, as `Authorization: Bearer KEY`."
        raise AuthenticationFailed(message, "key_required")


def _load_user(user_id: Any) -> Any:
    if user := get_user_model()._default_manager.filter(pk=user_id).first():
        return user
    raise AuthenticationFailed(*UNKNOWN_TOKEN_ERROR)
