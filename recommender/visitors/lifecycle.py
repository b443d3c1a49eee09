"""Creation, lookup, locking and erasure of visitors."""

import hashlib
import secrets
from contextlib import suppress
from typing import Any

from django.db import IntegrityError, transaction

from recommender.catalogues.versions import get_state_version_column, set_state_version_sum
from recommender.conf import MAX_CONSENT_WORDING_LENGTH
from recommender.db import queries, raw, serving_queries
from recommender.exceptions import Refusal, VisitorErasedError
from recommender.models import Event, Slate, Visitor


def create_visitor(consent_wording: str, user: Any = None) -> tuple[Visitor, str]:
    """Create a visitor who has consented, and return it and its token, which is not stored."""
    if len(consent_wording) > MAX_CONSENT_WORDING_LENGTH:
        message = f"`consent_wording` exceeds {MAX_CONSENT_WORDING_LENGTH} characters."
        raise Refusal("consent_wording", "max_length", message)
    visitor = Visitor(consent_wording=consent_wording, user=user)
    token = replace_token(visitor)
    visitor.save(force_insert=True)
    return visitor, token


def create_account_visitor(user: Any, consent_wording: str) -> None:
    """Create a visitor for `user`, unless they have one."""
    with suppress(IntegrityError), transaction.atomic():
        create_visitor(consent_wording, user)


def replace_token(visitor: Visitor) -> str:
    """Set a new `token_hash` on the instance, without saving it, and return the token."""
    token = secrets.token_urlsafe(32)
    visitor.token_hash = hash_token(token)
    return token


def visitor_of_account(user_id: Any) -> Visitor | None:
    """Return the user's visitor, or None if they have not consented."""
    return Visitor.objects.filter(user=user_id).first()


def find_visitor(token: str) -> Visitor | None:
    """Return the visitor that `token` identifies, if any."""
    visitor, version_sum = queries.find_visitor_by_token_hash(
        hash_token(token), get_state_version_column()
    )
    set_state_version_sum(version_sum)
    return visitor


def hash_token(token: str) -> str:
    # A token is 256 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def lock_visitor(visitor: Visitor) -> None:
    """Lock the visitor's row, or raise `VisitorErasedError`.

    Every transaction that writes a visitor's data starts with this function or one of the next
    three, which lock and raise in the same way.
    """
    _require_visitor(raw.execute(queries.INCREMENT_REVISION, 0, visitor.pk))


def increment_revision(visitor: Visitor) -> None:
    """Increment the stored revision, which makes the visitor's posteriors stale."""
    _require_visitor(raw.execute(queries.INCREMENT_REVISION, 1, visitor.pk))


def insert_event(event: Event) -> None:
    """Insert `event` and increment its visitor's stored revision, atomically."""
    _require_visitor(raw.update_and_insert(event, queries.INCREMENT_REVISION, 1, event.visitor_id))


def insert_slate(slate: Slate, seen: str) -> None:
    """Insert `slate` and append the digests `seen` to its visitor's, atomically."""
    _require_visitor(serving_queries.insert_slate(slate, seen))


def _require_visitor(exists: bool) -> None:
    if not exists:
        raise VisitorErasedError


def erase_visitor(visitor: Visitor) -> None:
    """Delete the visitor and all their data."""
    with transaction.atomic():
        lock_visitor(visitor)
        visitor.delete()
