"""Reordering by pins and boosts. Positions are zero-based."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from recommender.engine.arrays import Mask, RowIndices


@dataclass(frozen=True)
class Promotions:
    """The active pins and boosts, by row."""

    pins: Mapping[int, int] = field(default_factory=dict)
    """The position of each pinned row."""
    boosts: Mapping[int, int] = field(default_factory=dict)
    """The divisor of each boosted row's organic position."""

    def __bool__(self) -> bool:
        return bool(self.pins or self.boosts)

    def get_positions(
        self, eligible_mask: Mask, get_organic_position: Callable[[int], int], size: int
    ) -> dict[int, int]:
        """Return a distinct position below `size` for each promoted row, in ascending order."""
        targets = {row: position for row, position in self.pins.items() if eligible_mask[row]}
        for row, divisor in self.boosts.items():
            if eligible_mask[row] and row not in targets:
                organic_position = get_organic_position(row)
                if organic_position // divisor < organic_position:
                    targets[row] = organic_position // divisor
        positions: dict[int, int] = {}
        next_position = 0
        for row in sorted(targets, key=targets.__getitem__):
            if (position := max(next_position, targets[row])) < size:
                positions[row], next_position = position, position + 1
        return positions


def insert_promoted_rows(organic_rows: RowIndices, positions: Mapping[int, int]) -> RowIndices:
    """Return `organic_rows` with each promoted row inserted at its position."""
    indices = [
        min(position - inserted_count, len(organic_rows))
        for inserted_count, position in enumerate(positions.values())
    ]
    return np.insert(organic_rows, np.array(indices, dtype=np.intp), list(positions))


def apply_promotions(
    ranked_rows: RowIndices, promotions: Promotions, eligible_mask: Mask
) -> tuple[RowIndices, list[int]]:
    """Return the full ranking with `promotions` applied, and the rows that were promoted."""
    if not promotions:
        return ranked_rows, []
    organic_positions = np.full(len(eligible_mask), -1)
    organic_positions[ranked_rows] = np.arange(len(ranked_rows))
    positions = promotions.get_positions(
        eligible_mask & (organic_positions >= 0), organic_positions.item, len(ranked_rows)
    )
    return insert_promoted_rows(
        ranked_rows[~np.isin(ranked_rows, list(positions))], positions
    ), list(positions)
