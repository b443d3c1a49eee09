"""Fitting of the items that visitors viewed together."""

from collections import defaultdict

from django.db import transaction

from recommender.catalogues.base import Catalogue
from recommender.engine.collaborative.cooccurrence import find_co_viewed_items
from recommender.models import CoViewedItems, Event

MAX_EVENTS = 500_000
MAX_CLICKS_PER_VISITOR = 200
"""Without this limit, the item pairs of one crawler would dominate the running time."""


def fit_co_viewed_items(catalogue: Catalogue) -> None:
    """Replace the catalogue's `CoViewedItems`, using recent clicks on unpromoted items."""
    clicks = Event.objects.filter(catalogue=catalogue.name, type=Event.Type.CLICK, undone=False)
    rows = clicks.order_by("-created_at").values_list("visitor_id", "item", "slate__promoted")
    keys_by_visitor: dict[int, set[str]] = defaultdict(set)
    promoted_clicks = set()
    for visitor, item, promoted in rows[:MAX_EVENTS].iterator(5000):
        if item in (promoted or ()):
            promoted_clicks.add((visitor, item))
        elif len(keys_by_visitor[visitor]) < MAX_CLICKS_PER_VISITOR:
            keys_by_visitor[visitor].add(item)
    # Reopening a promoted item by a link is also attributed to the promotion.
    for visitor, item in promoted_clicks:
        keys_by_visitor[visitor].discard(item)
    co_viewed = find_co_viewed_items(list(keys_by_visitor.values()))
    with transaction.atomic():
        CoViewedItems.objects.filter(catalogue=catalogue.name).delete()
        # A concurrent manual fit may be writing the same rows.
        CoViewedItems.objects.bulk_create(
            (
                CoViewedItems(catalogue=catalogue.name, item=key, keys=co_viewed[key])
                for key in co_viewed
            ),
            batch_size=1000,
            ignore_conflicts=True,
        )
