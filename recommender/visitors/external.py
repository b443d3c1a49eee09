"""Visitors that are identified by the operator's own user id, stored only as a keyed digest."""

from django.db import transaction

from recommender.catalogues.versions import get_state_version_column, set_state_version_sum
from recommender.db import queries
from recommender.exceptions import VisitorErasedError
from recommender.models import Visitor
from recommender.visitors.keyed_digests import compute_keyed_digest, get_digest_key

CONSENT_WORDING = "operator"
"""The operator asserts a user's consent by sending their id."""
KEY_PURPOSE = "users"

_cached_key = b""


def load_user_key() -> bytes:
    """Read the digest key of user ids from the database, and cache it in this process."""
    global _cached_key
    _cached_key = key = get_digest_key(KEY_PURPOSE)
    return key


def find_external_visitor(user_id: str) -> Visitor | None:
    """Return the visitor of `user_id`, if any. A known user costs one query.

    A match proves that the cached key is current. A miss reloads it, as a restore may replace it.
    """
    key = _cached_key
    if key and (visitor := _find_by_key(key, user_id)):
        return visitor
    stored_key = load_user_key()
    return None if stored_key == key else _find_by_key(stored_key, user_id)


def get_or_create_external_visitor(user_id: str) -> Visitor:
    """Return the visitor of `user_id`, creating it on first use."""
    if visitor := find_external_visitor(user_id):
        return visitor
    return Visitor.objects.get_or_create(
        token_hash=compute_keyed_digest(_cached_key, user_id),
        defaults={"is_external": True, "consent_wording": CONSENT_WORDING},
    )[0]


def rename_external_visitor(visitor: Visitor, user_id: str) -> None:
    """Give `visitor` another `user_id`. Raise `IntegrityError` if that has a visitor."""
    token_hash = compute_keyed_digest(load_user_key(), user_id)
    with transaction.atomic():
        unchanged_visitor = Visitor.objects.filter(pk=visitor.pk, token_hash=visitor.token_hash)
        if not unchanged_visitor.update(token_hash=token_hash):
            raise VisitorErasedError


def _find_by_key(key: bytes, user_id: str) -> Visitor | None:
    visitor, version_sum = queries.find_visitor_by_token_hash(
        compute_keyed_digest(key, user_id), get_state_version_column()
    )
    set_state_version_sum(version_sum)
    return visitor
