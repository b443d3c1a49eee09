"""Storage of bases, and deletion of those that nothing references.

A process can cache an index whose basis no slate references yet, so `Basis.created_at` acts as a
lease. Registration renews a timestamp older than `RENEWAL_INTERVAL`, and is repeated after that
interval. The timestamp of a basis in use is thus never older than two intervals.
"""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import batched

from django.conf import settings

from recommender import models
from recommender.engine.features.basis import Basis

RENEWAL_INTERVAL = timedelta(days=1)
DELETION_BATCH_SIZE = 500


def _get_system_time() -> datetime:
    """Return the current time, even while a simulation overrides `timezone.now`."""
    return datetime.now(UTC if settings.USE_TZ else None)


def register_basis(basis: Basis) -> None:
    """Store `basis`, or renew its lease. It runs no write if the lease is recent."""
    now = _get_system_time()
    stored_bases = models.Basis.objects
    if not stored_bases.filter(pk=basis.version, created_at__gt=now - RENEWAL_INTERVAL).exists():
        stored_bases.bulk_create(
            [models.Basis(basis.version, created_at=now, definition=basis.to_json())],
            update_conflicts=True,
            unique_fields=["version"],
            update_fields=["created_at"],
        )


def delete_unreferenced_bases() -> int:
    """Delete the expired bases that no slate or posterior references, and return their count."""
    expired = models.Basis.objects.filter(created_at__lt=_get_system_time() - 3 * RENEWAL_INTERVAL)
    versions = set(expired.values_list("pk", flat=True))
    for model in models.Posterior, models.Slate:
        if versions:
            versions -= set(model.objects.values_list("basis_version", flat=True).distinct())
    # The DELETE repeats the expiry condition, because a process may have renewed a lease since.
    batches = batched(versions, DELETION_BATCH_SIZE, strict=False)
    return sum(expired.filter(pk__in=batch).delete()[0] for batch in batches)


@lru_cache(maxsize=256)
def load_basis(version: str) -> Basis:
    return Basis.from_json(models.Basis.objects.get(pk=version).definition)
