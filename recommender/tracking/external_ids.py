"""The stored ids of an operator's users, lists and events. Stored data depends on each formula.

An impression's id and a derived event id start with the user's digest. That scopes them to the
user, and keeps one user's rows adjacent in the primary key's index.
"""

import re
from dataclasses import dataclass
from hashlib import blake2b
from uuid import UUID

from recommender.tables.event_records import EventRecord
from recommender.visitors.keyed_digests import compute_keyed_digest

EXPORT_PREFIX = "innkling:"
"""Marks a stored id in an exported file, because the operator's own id cannot be recovered."""
EXPORTED_USER = re.compile(f"{EXPORT_PREFIX}([0-9a-f]{{64}})")
EXPORTED_UUID = re.compile(f"{EXPORT_PREFIX}([0-9a-f]{{32}})")
USER_PREFIX_LENGTH = 16


@dataclass(frozen=True)
class IdMapper:
    """Computes stored ids, as hexadecimal text."""

    catalogue_name: str
    key: bytes
    accepts_exported_ids: bool = False
    """Only files do, so that an API key cannot address the site's own visitors."""

    def compute_user_digest(self, user_id: str) -> str:
        return self._parse_exported(EXPORTED_USER, user_id) or compute_keyed_digest(
            self.key, user_id
        )

    def compute_impression_id(self, user_digest: str, list_id: str) -> str:
        return self._parse_exported(EXPORTED_UUID, list_id) or self._derive_id(user_digest, list_id)

    def compute_event_id(self, user_digest: str, event: EventRecord) -> str:
        """Return an id for the event's own `id`, or for its content if it has none."""
        if not event.id:
            content = (
                f"{event.time.timestamp()}\0{event.type}\0{event.item}\0{event.list_id}"
                f"\0{event.value}\0{event.currency}\0{event.rating}"
            )
            return self._derive_id(user_digest, content)
        # Keyed, because a booking reference identifies a person.
        name = f"\0{self.catalogue_name}\0{event.id}"
        return (
            self._parse_exported(EXPORTED_UUID, event.id)
            or compute_keyed_digest(self.key, name)[:32]
        )

    def _derive_id(self, user_digest: str, name: str) -> str:
        suffix = blake2b(f"{self.catalogue_name}\0{name}".encode(), digest_size=8).hexdigest()
        return user_digest[:USER_PREFIX_LENGTH] + suffix

    def _parse_exported(self, pattern: re.Pattern[str], text: str) -> str | None:
        match = self.accepts_exported_ids and pattern.fullmatch(text)
        return match[1] if match else None


def parse_ranking_id(list_id: str) -> str | None:
    """Return `list_id` as a slate's id if it is a UUID, which a ranking's id is."""
    try:
        return UUID(list_id).hex if len(list_id) in (32, 36) else None
    except ValueError:
        return None
