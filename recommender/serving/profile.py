"""The summary of a visitor's observed clicks and inferred preferences."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recommender.candidates.context import ServingContext, get_serving_context
from recommender.catalogues.base import Catalogue
from recommender.engine.candidates.filters import Search
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.explanations.favoured_ranges import (
    FavouredArea,
    FavouredRange,
    compute_favoured_ranges,
)
from recommender.engine.explanations.preferences import (
    Click,
    Leaning,
    get_session_choices,
    get_session_clicks,
)
from recommender.engine.strategies.base import PosteriorSample
from recommender.engine.taste.strategy import TasteStrategy
from recommender.exceptions import Refusal
from recommender.learning import posterior_cache
from recommender.learning.posterior_cache import PosteriorLookup
from recommender.models import Adjustment, Visitor
from recommender.tracking.adjustments import get_active_adjustments


class Observation(NamedTuple):
    """The range of a numeric feature among the opened items, as they were shown."""

    feature: str
    opened: int
    """The number of opened items of the profile's scope that have a value."""
    low: float
    high: float


@dataclass(frozen=True)
class PreferenceProfile:
    """A visitor's inferred preferences, and the amount of evidence for them."""

    scope: str
    """The scope of the latest event. "Low" and "high" are relative to its items."""
    leanings: list[Leaning]
    opened: int
    """The number of items with a positive event in the current session."""
    earlier_trips: bool
    """Whether the visitor has choices from earlier sessions."""
    adjustments: list[Adjustment]
    """Those in force, newest first."""
    item_index: ItemIndex = field(repr=False)
    _clicks: Sequence[Click] = field(repr=False)
    _posterior: PosteriorSample | None = field(repr=False)
    """None unless its draws are weights in the index's basis."""

    def get_opened_values(self, feature: str) -> list[Any]:
        """Return the known values of `feature` among the items opened in the profile's scope."""
        values = (
            choice.shown_items.column(feature)[rows[0]]
            for choice, rows in self._clicks
            if choice.basis.scope == self.scope
        )
        return [value for value in values if value is not None]

    def get_observations(self) -> list[Observation]:
        """Return what was observed of each numeric feature. This involves no inference."""
        return [
            Observation(encoder.name, len(values), min(values), max(values))
            for encoder in self.item_index.basis.numeric_encoders
            if (values := self.get_opened_values(encoder.name))
        ]

    def compute_ranges(self) -> tuple[list[FavouredRange], list[FavouredArea]]:
        """Return the ranges and areas of the top-ranked items, if the session has any evidence."""
        if self._posterior and (self.opened or self.adjustments) and len(self.item_index):
            return compute_favoured_ranges(self.item_index, self._posterior.draws)
        return [], []


def get_latest_scope(catalogue: Catalogue, visitor: Visitor) -> str | None:
    """Return the scope of the visitor's latest active event, or None if they have none."""
    events = visitor.events.filter(catalogue=catalogue.name, undone=False)
    return events.order_by("created_at").values_list("slate__scope", flat=True).last()


def portrait(catalogue: Catalogue, visitor: Visitor) -> PreferenceProfile | None:
    """Return the visitor's preference profile, or None without an active event or adjustment."""
    adjustments = get_active_adjustments(catalogue.name, visitor)
    if (scope := get_latest_scope(catalogue, visitor)) is None:
        if not adjustments:
            return None
        scope = adjustments[0].scope
    try:
        context = get_serving_context(catalogue, scope)
    except Refusal:
        return None  # The host has removed the scope.
    search = Search(scope)

    def build_profile(context: ServingContext, lookup: PosteriorLookup) -> PreferenceProfile:
        choices = posterior_cache.get_choices(visitor, context, lookup)
        clicks = get_session_clicks(choices)
        return PreferenceProfile(
            search.scope,
            list(posterior_cache.get_preferences(visitor, context, search, lookup)),
            len(clicks),
            len(get_session_choices(choices)) < len(choices),
            adjustments,
            context.item_index,
            clicks,
            lookup.sample if isinstance(context.strategy, TasteStrategy) else None,
        )

    return posterior_cache.run_with_fallback(visitor, context, search, build_profile)
