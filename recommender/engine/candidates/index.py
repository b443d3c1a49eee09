"""The item index: all items of one scope as arrays, and the only mapping from keys to rows."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from operator import ge, le
from typing import Any, Self, cast

import numpy as np

from recommender.engine.arrays import Floats, Mask, RowIndices
from recommender.engine.cache import Kept
from recommender.engine.candidates.filters import Search
from recommender.engine.candidates.locations import Locations
from recommender.engine.candidates.overrides import Quotes, QuoteTable
from recommender.engine.features.basis import Basis
from recommender.engine.features.types import ArrayColumn, Feature, Items, Number, Tags

MAX_DERIVED_VALUES = 32


class ItemIndex:
    """The items of one scope, with their basis, design matrix and filter masks."""

    def __init__(
        self,
        features: Sequence[Feature],
        items: Items,
        scope: str = "",
        reference_items: Items | None = None,
        texts: Sequence[str] = (),
        localities: Sequence[str] = (),
    ) -> None:
        self.features, self.items = features, items
        self.texts = texts or [""] * len(items)
        self.localities = localities
        self.rows_by_locality = _group_rows_by_label([[locality] for locality in localities])
        self.available = np.ones(len(items), dtype=bool)
        self._last_text_match = "", self.available
        self._last_area_match: tuple[object, Mask] = None, self.available
        self._base_index: Self | None = None
        self._override_keys = items.keys
        self.basis = Basis.fit(features, items, scope, reference_items)
        self.row_by_key = {key: row for row, key in enumerate(items.keys)}
        self.numeric_values: dict[str, Floats] = {
            feature.name: np.array(items.column(feature.name), dtype=float)
            for feature in features
            if isinstance(feature, Number)
        }
        self._shrunk_values = {
            name: np.array(self.basis.get_ranking_values(name, items))
            for name in self.basis.shrinkage_estimators
        }
        self.rows_by_tag = {
            feature.name: _group_rows_by_label(items.column(feature.name))
            for feature in features
            if isinstance(feature, Tags)
        }

    def __len__(self) -> int:
        return len(self.items)

    def __getstate__(self) -> dict[str, Any]:
        """Omit the derived values from pickles, and from copies, whose features may change."""
        return {name: value for name, value in vars(self).items() if name != "_derived"}

    @cached_property
    def _derived(self) -> Kept[Hashable, Any]:
        return Kept(MAX_DERIVED_VALUES)

    def get_derived[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the value cached on this index under `key`, calling `compute` on a miss.

        The cache is an LRU of `MAX_DERIVED_VALUES` entries that is freed with the index. For a
        value that depends on a model, use an `object()` token of the model as the key: the model
        itself would stay in memory after it has been replaced.
        """
        return cast(Value, self._derived.of(key, compute))

    @property
    def base_index(self) -> Self:
        """The index without overrides. Values that depend only on the keys are cached there."""
        return self._base_index or self

    def get_source_index(self, feature_name: str) -> Self:
        """Return `base_index` if it has the same basis and feature values, or else this index."""
        base_index = self.base_index
        has_same_values = base_index.numeric_values.get(feature_name) is self.numeric_values.get(
            feature_name
        )
        return base_index if has_same_values and base_index.basis is self.basis else self

    def apply_overrides(self, overrides: Quotes, blocked_keys: Sequence[str] = ()) -> Self:
        """Return a copy with `overrides` applied and `blocked_keys` unavailable.

        The copy has the same rows and basis, so that a posterior is valid in every context.
        """
        item_index, table = copy(self), self._align_overrides(overrides)
        blocked_mask = self.make_mask([self.row_by_key[key] for key in blocked_keys])
        item_index.available = table.available & ~blocked_mask
        item_index.design_matrix, item_index._base_index = self.design_matrix, self
        if new_values := table.numbers:
            columns = {name: ArrayColumn(values) for name, values in new_values.items()}
            item_index.items = Items(self.items.keys, {**self.items.values, **columns})
            item_index.numeric_values = self.numeric_values | dict(new_values)
            item_index.design_matrix = self.design_matrix.copy()
            for encoder in self.basis.numeric_encoders:
                if encoder.name in new_values:
                    self.basis.reencode_feature(
                        item_index.design_matrix,
                        encoder,
                        new_values[encoder.name],
                        item_index.items,
                    )
            vars(item_index).pop("below_median_mask", None)
        return item_index

    def _align_overrides(self, overrides: Quotes) -> QuoteTable:
        """Return `overrides` as arrays in the order of this index's rows."""
        if isinstance(overrides, QuoteTable) and overrides.item_keys == self._override_keys:
            # Next time the host's strings compare by identity, which is 20 times as fast.
            self._override_keys = copy(overrides.item_keys)
            return overrides
        available, new_values = self.available.copy(), dict[str, Floats]()
        for key in overrides.keys() & self.row_by_key.keys():
            row, item_overrides = self.row_by_key[key], overrides[key]
            available[row] = item_overrides is not None
            for name, value in (item_overrides or {}).items():
                if name not in new_values:
                    new_values[name] = self.numeric_values[name].copy()
                new_values[name][row] = value
        return QuoteTable(self.items.keys, available, new_values)

    def take(self, rows: Sequence[int]) -> Items:
        """Return the items at `rows` with their design matrix, which saves encoding them again."""
        return replace(
            self.items.take(rows), encoded=(self.basis.version, self.design_matrix[rows])
        )

    @cached_property
    def design_matrix(self) -> Floats:
        """The encoding of the items in the basis, with a row for each."""
        return self.basis.encode(self.items)

    @cached_property
    def below_median_mask(self) -> Mask:
        """The items that are no better than the median in any feature whose `prefer` is ±1."""
        masks = []
        for encoder in self.basis.numeric_encoders:
            if abs(encoder.prior_direction) == 1:
                median = np.interp(0.5, encoder.percentiles, encoder.knots)
                masks.append(
                    encoder.prior_direction * (self.numeric_values[encoder.name] - median) <= 0
                )
        return np.array(np.all(masks, axis=0)) if len(masks) > 1 else self.make_mask([])

    def get_filter_mask(
        self, search: Search, mask_cache: dict[Hashable, Mask] | None = None
    ) -> Mask:
        """Return the mask of available items that pass every filter. A missing value fails.

        Pass one `mask_cache` for many variants of a search, to evaluate each bound only once.
        """
        mask, mask_cache = self.available.copy(), {} if mask_cache is None else mask_cache
        if search.text:
            mask &= self._match_text(search.text)
        if search.locality:
            mask &= self.make_mask(self.rows_by_locality.get(search.locality, []))
        if search.circles or search.boxes:
            mask &= self._match_areas(search)
        for compare, bounds in ((ge, search.at_least), (le, search.at_most)):
            for name, bound in bounds.items():
                if (key := (compare, name, bound)) not in mask_cache:
                    mask_cache[key] = compare(self.numeric_values[name], bound)
                mask &= mask_cache[key]
        for name, labels in search.tags.items():
            for label in labels:
                mask &= self.make_mask(self.rows_by_tag[name].get(label, []))
        return mask

    def get_locations(self, feature_name: str) -> Locations:
        """Return the coordinates of the `Place` feature `feature_name`."""
        return self.base_index.get_derived(
            (Locations, feature_name), lambda: Locations(self.items.column(feature_name))
        )

    def _match_areas(self, search: Search) -> Mask:
        """Return the mask of items in every circle and box. The last result is cached."""
        cached_areas, mask = self._last_area_match
        if cached_areas != (areas := (search.circles, search.boxes)):
            mask = np.ones(len(self), dtype=bool)
            for name, circle in search.circles.items():
                mask &= self.get_locations(name).match_circle(*circle)
            for name, box in search.boxes.items():
                mask &= self.get_locations(name).match_box(*box)
            self._last_area_match = areas, mask
        return mask

    def _match_text(self, text: str) -> Mask:
        """Return the mask of items that contain every word of `text`.

        The last result is cached, because a page counts many variants of one search.
        """
        cached_text, mask = self._last_text_match
        if cached_text != text:
            rows: Sequence[int] = range(len(self))
            for word in text.split():
                rows = [row for row in rows if word in self.texts[row]]
            mask = self.make_mask(list(rows))
            self._last_text_match = text, mask
        return mask

    def make_mask(self, rows: Sequence[int] | RowIndices) -> Mask:
        """Return a mask over all items that is true at `rows`."""
        mask = np.zeros(len(self), dtype=bool)
        mask[rows] = True
        return mask

    def get_sorted_rows(self, search: Search, order: str) -> RowIndices:
        """Return the matching rows, stably sorted by "name" or "-name", missing values last.

        The name of a `Place` feature sorts by distance from the centre of its circle in `search`.
        """
        rows = np.flatnonzero(self.get_filter_mask(search))
        name = order.removeprefix("-")
        if circle := search.circles.get(name):
            values = -self.get_locations(name).compute_cosines(*circle[:2])[rows]
        else:
            values = self._shrunk_values.get(name, self.numeric_values[name])[rows]
        return rows[np.argsort(-values if order.startswith("-") else values, kind="stable")]


def _group_rows_by_label(values: Sequence[list[str] | None]) -> dict[str, RowIndices]:
    rows_by_label: dict[str, list[int]] = defaultdict(list)
    for row, labels in enumerate(values):
        for label in labels or ():
            rows_by_label[label].append(row)
    return {label: np.array(rows) for label, rows in rows_by_label.items()}
