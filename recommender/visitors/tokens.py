"""Account tokens: one for each device, revoked singly or all at once by a password change."""

import secrets
from typing import Any

from recommender.catalogues.versions import get_state_version_column, set_state_version_sum
from recommender.db import queries
from recommender.models import Visitor
from recommender.models.visitors import AccountToken
from recommender.visitors.lifecycle import hash_token

ACCOUNT_TOKEN_PREFIX = "account."
"""No visitor's token has a dot, so a request can tell which table to query."""
MAX_TOKENS_PER_ACCOUNT = 100


def issue_token(user: Any) -> str:
    """Return a new token for an authenticated `user`. Only its hash is stored."""
    token, fingerprint = ACCOUNT_TOKEN_PREFIX + secrets.token_urlsafe(32), hash_token(user.password)
    AccountToken.objects.create(
        token_hash=hash_token(token), user=user, password_fingerprint=fingerprint
    )
    user_tokens = AccountToken.objects.filter(user=user)
    newest_ids = (
        user_tokens.filter(password_fingerprint=fingerprint)
        .order_by("-pk")
        .values("pk")[:MAX_TOKENS_PER_ACCOUNT]
    )
    user_tokens.exclude(pk__in=newest_ids).delete()
    return token


def revoke_token(token: str) -> None:
    """Delete an account token."""
    AccountToken.objects.filter(token_hash=hash_token(token)).delete()


def find_account(token: str) -> tuple[Any, Visitor | None] | None:
    """Return the user's id and visitor (None without consent), or None if `token` is invalid."""
    account = queries.find_account_by_token_hash(hash_token(token), get_state_version_column())
    if account is None:
        return None
    set_state_version_sum(account.extra_value)
    is_current = account.password_fingerprint == hash_token(account.password)
    return (account.user_id, account.visitor) if is_current else None
