"""Deletion of unreferenced bases."""

import time
from datetime import timedelta

from django.utils import timezone

from hotels.catalogue import HOTELS
from recommender.candidates import item_cache
from recommender.candidates.bases import delete_unreferenced_bases
from recommender.candidates.context import get_serving_context
from recommender.models import Basis, Posterior, Slate


def expire_leases():
    Basis.objects.update(created_at=timezone.now() - timedelta(days=4))


def test_only_expired_unreferenced_bases_are_deleted(visitor_client):
    visitor_client.click_best_items(1, lambda hotel: 0, destination="paris")
    Posterior.objects.update(basis_version="posterior")
    Basis.objects.bulk_create(Basis(pk=name, definition={}) for name in ("posterior", "unused"))
    expire_leases()
    Basis.objects.create(pk="recent", definition={})
    assert delete_unreferenced_bases() == 1
    expected = {"posterior", "recent", *Slate.objects.values_list("basis_version", flat=True)}
    assert set(Basis.objects.values_list("pk", flat=True)) == expected


def test_cached_index_restores_or_renews_its_basis(paris, monkeypatch):
    item_index, clock = get_serving_context(HOTELS, "paris").item_index, [time.monotonic()]
    monkeypatch.setattr(item_cache, "monotonic", lambda: clock[0])
    for is_deleted in False, True:
        expire_leases()
        clock[0] += timedelta(days=4).total_seconds()
        if is_deleted:
            assert delete_unreferenced_bases() == 1
        assert get_serving_context(HOTELS, "paris").item_index is item_index
        assert delete_unreferenced_bases() == 0
        assert Basis.objects.get().pk == item_index.basis.version
