"""Feature overrides and availability in one context, such as the prices for some dates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from recommender.engine.arrays import Floats, Mask
from recommender.engine.features.types import ArrayColumn

ItemOverrides = Mapping[str, float | None] | None
"""An item's `Number` features in a context, or None if it is unavailable."""
Quotes = Mapping[str, ItemOverrides]
"""By key, for the items that differ in a context."""


@dataclass(frozen=True, eq=False)
class QuoteTable(Quotes):
    """`Quotes` as arrays. It is much faster to apply if its keys are in the scope's row order."""

    item_keys: Sequence[str]
    available: Mask
    numbers: Mapping[str, Floats]
    """By feature name. NaN is a missing value."""

    @cached_property
    def _row_by_key(self) -> dict[str, int]:
        return {key: row for row, key in enumerate(self.item_keys)}

    def __getitem__(self, key: str) -> ItemOverrides:
        if not self.available[row := self._row_by_key[key]]:
            return None
        return {name: ArrayColumn(values)[row] for name, values in self.numbers.items()}

    def __iter__(self) -> Iterator[str]:
        return iter(self.item_keys)

    def __len__(self) -> int:
        return len(self.item_keys)
