"""Computation of `Visitor.seen` and `Visitor.dismissed` from the event log."""

from collections.abc import Callable, Collection, Iterable
from functools import cache

from recommender.digests import compute_digest
from recommender.models import Event, Slate
from recommender.tracking.impressions import MAX_SEEN_ITEMS_PER_SLATE

DigestFunction = Callable[[str, str], str]


def get_seen_digests(
    visitor_ids: Collection[int], digest_function: DigestFunction | None = None
) -> dict[int, set[str]]:
    """Return each visitor's seen digests. In a loop, pass a cached `digest_function`."""
    slates = Slate.objects.filter(visitor__in=visitor_ids).exclude(kind__in=Slate.EXTERNAL_KINDS)
    rows = slates.values_list("visitor", "catalogue", "items").iterator()
    items = (
        (pk, catalogue, key)
        for pk, catalogue, keys in rows
        for key in keys[:MAX_SEEN_ITEMS_PER_SLATE]
    )
    return _group_digests(visitor_ids, items, digest_function or cache(compute_digest))


def get_dismissed_digests(visitor_ids: Collection[int]) -> dict[int, set[str]]:
    """Return the digests of each visitor's active dismissals."""
    dismissals = Event.objects.filter(
        visitor__in=visitor_ids, type=Event.Type.DISMISS, undone=False
    )
    return _group_digests(
        visitor_ids, dismissals.values_list("visitor", "catalogue", "item"), compute_digest
    )


def has_exact_digests(concatenated: str, digests: set[str]) -> bool:
    """Return whether `concatenated` consists of exactly `digests`, in any order."""
    return {
        concatenated[start : start + 16] for start in range(0, len(concatenated), 16)
    } == digests


def _group_digests(
    visitor_ids: Collection[int],
    items: Iterable[tuple[int, str, str]],
    digest_function: DigestFunction,
) -> dict[int, set[str]]:
    digests: dict[int, set[str]] = {pk: set() for pk in visitor_ids}
    for pk, catalogue, key in items:
        digests[pk].add(digest_function(catalogue, key))
    return digests
