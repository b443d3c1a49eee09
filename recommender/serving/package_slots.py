"""The slots of a package: their validation, and the options that their searches give."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import isfinite
from typing import NamedTuple

from recommender.candidates.context import ServingContext, get_serving_context
from recommender.catalogues.base import Catalogue
from recommender.engine.arrays import Floats
from recommender.engine.candidates.filters import Search
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.packages.options import EMPTY_OPTION, Options, build_options
from recommender.exceptions import Refusal
from recommender.learning.posterior_cache import get_ranking
from recommender.models import Visitor
from recommender.serving.frozen_order import get_item_ids
from recommender.tracking.provenance import Provenance

MAX_SLOT_SEARCHES = 25


@dataclass(frozen=True)
class Slot:
    """One part of a package, which one item of `catalogue` fills."""

    catalogue: Catalogue
    search: Search | Sequence[Search]
    """Several searches are alternatives, such as the candidates for an open destination."""
    quantity: int = 1
    """Multiplies the item's cost, and weights its utility."""
    cost_multiplier: float | Decimal | Sequence[float | Decimal] = 1
    """Converts the cost to the limit's unit. A sequence has a value for each search."""
    locked_key: str | None = None
    excluded_keys: Collection[str] = ()
    is_optional: bool = False
    cost_feature: str = "price"
    rating_feature: str | None = None
    name: str = ""

    @property
    def searches(self) -> Sequence[Search]:
        return [self.search] if isinstance(self.search, Search) else self.search

    @property
    def cost_multipliers(self) -> Sequence[float | Decimal]:
        multiplier = self.cost_multiplier
        return multiplier if isinstance(multiplier, Sequence) else [multiplier] * len(self.searches)


class Source(NamedTuple):
    """One search of a slot, with its eligible items."""

    context: ServingContext
    search: Search
    provenance: Provenance
    options: Options


def validate_slot(slot: Slot, slot_index: int) -> None:
    """Raise `Refusal` if a field of `slot` is invalid."""
    search_count, multipliers = len(slot.searches), slot.cost_multipliers
    if not 1 <= search_count <= MAX_SLOT_SEARCHES:
        problem = f"`search` must have 1 to {MAX_SLOT_SEARCHES} searches"
    elif not (isinstance(slot.quantity, int) and slot.quantity > 0):
        problem = "`quantity` must be a positive integer"
    elif len(multipliers) != search_count or not all(isfinite(m) and m > 0 for m in multipliers):
        problem = "`cost_multiplier` must be a positive number, or one for each search"
    elif isinstance(slot.excluded_keys, str):
        problem = "`excluded_keys` must be a collection of keys, not a string"
    else:
        return
    raise Refusal("slots", "invalid", f"Slot {slot_index}: {problem}.")


def load_sources(visitor: Visitor | None, slot: Slot, precision: Decimal) -> list[Source]:
    """Return a source for each search of `slot`, with costs in multiples of `precision`."""
    sources = []
    for index, search in enumerate(slot.searches):
        context = get_serving_context(slot.catalogue, search.scope, search.occasion)
        context = context.for_visitor(visitor)
        item_index, row_by_key = context.item_index, context.item_index.row_by_key
        excluded_rows = [row_by_key[key] for key in slot.excluded_keys if key in row_by_key]
        mask = context.get_candidates(visitor, search).eligible_mask
        mask = mask & ~item_index.make_mask(excluded_rows)
        if (key := slot.locked_key) is not None:
            mask &= item_index.make_mask([row_by_key[key]] if key in row_by_key else [])
        factor = float(slot.quantity * Decimal(slot.cost_multipliers[index]) / precision)
        ranking = get_ranking(visitor, context, search)
        options = build_options(
            _get_numbers(item_index, slot.cost_feature) * factor,
            ranking.scores,
            _get_numbers(item_index, slot.rating_feature) if slot.rating_feature else None,
            get_item_ids(item_index),
            mask,
            index,
        )
        sources.append(Source(context, search, ranking.provenance, options))
    return sources


def _get_numbers(item_index: ItemIndex, feature: str) -> Floats:
    if feature not in item_index.numeric_values:
        raise Refusal("slots", "invalid", f"The catalogue has no `Number` feature {feature!r}.")
    return item_index.numeric_values[feature]


def merge_options(slot: Slot, sources: Sequence[Source]) -> Options:
    """Return the options of `sources`, and the empty option if `slot` may stay empty."""
    parts = [source.options for source in sources]
    if slot.is_optional and slot.locked_key is None:
        parts.append(EMPTY_OPTION)
    return Options.concatenate(parts)
