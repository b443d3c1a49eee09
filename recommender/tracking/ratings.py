"""Visitors' ratings and imported ratings."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from itertools import batched

from django.db import transaction
from django.utils import timezone

from recommender.catalogues.base import Catalogue
from recommender.digests import compute_digest
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.types import Items
from recommender.engine.feedback.ratings import MAX_RATING, ItemRating, get_rating_strength
from recommender.engine.strategies.base import VisitorHistory
from recommender.exceptions import Refusal
from recommender.models import CatalogueState, DigestKey, Event, ImportedRating, Population, Visitor
from recommender.visitors.keyed_digests import compute_keyed_digest, get_digest_key

BATCH_SIZE = 5000
RATER_DIGEST_LENGTH = 16
MAX_TRAINING_RATINGS = 1_000_000
"""A fit reads at most this many imported ratings, newest first."""


def rating_of(catalogue: Catalogue, visitor: Visitor, item: str) -> float | None:
    """Return the visitor's latest active rating of `item`."""
    ratings = visitor.events.filter(
        catalogue=catalogue.name, item=item, type=Event.Type.RATING, undone=False
    )
    return ratings.order_by("created_at").values_list("rating", flat=True).last()


def get_disliked_items(catalogue: Catalogue, visitor: Visitor) -> dict[str, float]:
    """Return the latest active rating of each item for which it counts as a dismissal."""
    events = visitor.events.filter(catalogue=catalogue.name, type=Event.Type.RATING, undone=False)
    ratings = dict(events.order_by("created_at").values_list("item", "rating"))
    return {
        key: rating
        for key, rating in ratings.items()
        if rating is not None and get_rating_strength(rating) < 0
    }


@transaction.atomic
def import_ratings(
    catalogue: Catalogue, ratings: Mapping[tuple[str, str], float], *, replace: bool = False
) -> None:
    """Store ratings out of 10, keyed by (rater id, item key), and make a fit due.

    Rater ids are stored as keyed digests. `replace` first deletes the catalogue's imported
    ratings and their digest key, so it also recovers from a lost `SECRET_KEY`.
    """
    key_purpose = f"raters:{catalogue.name}"
    if replace:
        ImportedRating.objects.filter(catalogue=catalogue.name).delete()
        DigestKey.objects.filter(purpose=key_purpose).delete()
        versions = Population.objects.filter(catalogue=catalogue.name, parameters__personal=True)
        versions.update(expires_at=timezone.now())
    digest_key = get_digest_key(key_purpose)

    @cache
    def hash_rater_id(rater_id: str) -> str:
        # Earlier releases stored the inner digest, so the migrated rows match too.
        inner_digest = compute_digest(catalogue.name, rater_id)
        return compute_keyed_digest(digest_key, inner_digest)[:RATER_DIGEST_LENGTH]

    rows = (
        ImportedRating(
            catalogue=catalogue.name,
            rater=hash_rater_id(rater_id),
            item=item,
            rating=validate_rating(rating),
        )
        for (rater_id, item), rating in ratings.items()
    )
    for batch in batched(rows, BATCH_SIZE, strict=False):
        ImportedRating.objects.bulk_create(
            batch,
            update_conflicts=True,
            unique_fields=["catalogue", "rater", "item"],
            update_fields=["rating"],
        )
    CatalogueState.objects.filter(name=catalogue.name).update(fit_started_at=None)


def validate_rating(rating: float | None) -> float:
    """Return `rating`, or raise `Refusal` unless it is from 0 to `MAX_RATING`."""
    if rating is None or not 0 <= rating <= MAX_RATING:
        raise Refusal("rating", "invalid", f"Give a rating from 0 to {MAX_RATING:g}.")
    return rating


def load_imported_histories(catalogue: Catalogue) -> list[VisitorHistory]:
    """Return one history for each imported rater."""
    newest_ratings = ImportedRating.objects.filter(catalogue=catalogue.name).order_by("-pk")[
        :MAX_TRAINING_RATINGS
    ]
    ratings_by_rater = defaultdict(list)
    for rater, item, rating in newest_ratings.values_list("rater", "item", "rating").iterator(
        BATCH_SIZE
    ):
        ratings_by_rater[rater].append(ItemRating(item, rating, is_explicit=True))
    empty_index = ItemIndex([], Items([], {}))
    return [
        VisitorHistory(empty_index, [], imported_ratings=ratings)
        for ratings in ratings_by_rater.values()
    ]
