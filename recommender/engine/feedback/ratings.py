"""A visitor's item ratings out of 10: explicit, or implied by their events."""

from collections.abc import Sequence
from math import log2
from typing import NamedTuple

from recommender.engine.feedback.choices import Choice, EventStrength

MAX_RATING = 10.0
MIN_POSITIVE_RATING = 7.0
MAX_NEGATIVE_RATING = 4.0
SKIPPED_RATING = 3.0
IMPLICIT_RATINGS: dict[int, float] = {
    EventStrength.CLICK: MIN_POSITIVE_RATING,
    EventStrength.SAVE: 8.0,
    EventStrength.BOOK_CLICK: 9.0,
    EventStrength.BOOKING: MAX_RATING,
}
BONUS_PER_DOUBLING = 2.0
"""For an item chosen from several slates. One click may only mark the best of a poor slate."""


class ItemRating(NamedTuple):
    """One visitor's rating of one item."""

    key: str
    value: float
    is_explicit: bool = False

    @property
    def is_positive(self) -> bool:
        return self.value >= MIN_POSITIVE_RATING

    @property
    def has_event(self) -> bool:
        """Whether the rating comes from an event, and not just from skipping the item."""
        return self.is_explicit or self.value != SKIPPED_RATING


def get_rating_strength(rating: float) -> EventStrength:
    """Convert an explicit rating to a strength, for the strategies that learn from choices."""
    if rating >= MIN_POSITIVE_RATING:
        return EventStrength.SAVE
    return EventStrength.DISMISS if rating <= MAX_NEGATIVE_RATING else EventStrength.CLICK


def derive_ratings(choices: Sequence[Choice]) -> list[ItemRating]:
    """Return a rating for each examined item, oldest first.

    An explicit rating overrides a dismissal, which overrides any other event.
    """
    strengths_by_key: dict[str, list[int]] = {}
    for choice in choices:
        for key, strength in zip(choice.shown_items.keys, choice.examined_strengths, strict=False):
            if strength:
                strengths_by_key[key] = [*strengths_by_key.pop(key, []), strength]
            else:
                strengths_by_key.setdefault(key, [])
    explicit_ratings = {key: value for choice in choices for key, value in choice.ratings.items()}
    return [
        ItemRating(key, explicit_ratings[key], True)
        if key in explicit_ratings
        else ItemRating(key, _compute_implicit_rating(strengths))
        for key, strengths in strengths_by_key.items()
    ]


def _compute_implicit_rating(strengths: Sequence[int]) -> float:
    if not strengths:
        return SKIPPED_RATING
    if EventStrength.DISMISS in strengths:
        return 0.0
    return min(
        IMPLICIT_RATINGS[max(strengths)] + BONUS_PER_DOUBLING * log2(len(strengths)), MAX_RATING
    )
