"""Creation and lookup of API keys."""

import secrets
from datetime import timedelta

from django.utils import timezone

from recommender.catalogues.versions import get_state_version_column, set_state_version_sum
from recommender.db import queries
from recommender.models import ApiKey
from recommender.visitors.lifecycle import hash_token

API_KEY_PREFIX = "key."
"""No visitor's token has a dot, so a request can tell which table to query."""
LAST_USED_RESOLUTION = timedelta(minutes=5)


def issue_api_key(api_key: ApiKey) -> str:
    """Save the new `api_key`, and return its token, which cannot be recovered later."""
    token = API_KEY_PREFIX + secrets.token_urlsafe(32)
    api_key.token_hash, api_key.prefix = hash_token(token), token[: len(API_KEY_PREFIX) + 4]
    api_key.save()
    return token


def find_api_key(token: str) -> ApiKey | None:
    """Return the unrevoked key of `token`. Nothing is cached, so revocation is immediate."""
    api_key, version_sum = queries.find_api_key_by_token_hash(
        hash_token(token), get_state_version_column()
    )
    if api_key:
        set_state_version_sum(version_sum)
        _record_use(api_key)
    return api_key


def _record_use(api_key: ApiKey) -> None:
    now = timezone.now()
    if api_key.last_used_at is None or now - api_key.last_used_at > LAST_USED_RESOLUTION:
        ApiKey.objects.filter(pk=api_key.pk).update(last_used_at=now)
