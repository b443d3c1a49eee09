"""Counts, labels and quantiles for a host's filter controls."""

from collections.abc import Hashable, Sequence

import numpy as np

from recommender.candidates.context import get_serving_context
from recommender.catalogues.base import Catalogue
from recommender.engine.arrays import Mask
from recommender.engine.candidates.filters import Search
from recommender.tracking import impressions

MAX_CACHED_MASKS = 40


class Facets:
    """Statistics of one scope and occasion. The methods make no query."""

    def __init__(self, catalogue: Catalogue, search: Search) -> None:
        context = get_serving_context(catalogue, search.scope, search.occasion)
        self._item_index = context.item_index
        self._mask_cache: dict[Hashable, Mask] = {}
        self.stamp = impressions.compute_fingerprint(context, search)
        """A key for the host's caches, which changes whenever a count may have changed."""

    def count(self, search: Search) -> int:
        """Return the number of items that match `search`."""
        if len(self._mask_cache) > MAX_CACHED_MASKS:
            self._mask_cache = {}
        return int(np.count_nonzero(self._item_index.get_filter_mask(search, self._mask_cache)))

    def count_labels(self, search: Search, feature: str) -> dict[str, int]:
        """Return the number of matches of `search` that have each label of a `Tags` feature."""
        mask = self._item_index.get_filter_mask(search, self._mask_cache)
        rows_by_label = self._item_index.rows_by_tag[feature]
        return {label: int(np.count_nonzero(mask[rows])) for label, rows in rows_by_label.items()}

    def labels(self, feature: str) -> list[str]:
        """Return the labels of a `Tags` feature, most frequent first."""
        rows_by_label = self._item_index.rows_by_tag[feature]
        return sorted(rows_by_label, key=lambda label: (-len(rows_by_label[label]), label))

    def quantiles(self, feature: str, shares: Sequence[float]) -> list[float]:
        """Return quantiles of a `Number` feature, or none if it is missing or constant."""
        return [
            float(value)
            for encoder in self._item_index.basis.numeric_encoders
            if encoder.name == feature
            for value in np.interp(shares, encoder.percentiles, encoder.knots)
        ]
