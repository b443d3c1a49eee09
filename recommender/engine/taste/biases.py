"""Position and item biases, which affect the clicks of all visitors equally."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from recommender.engine.arrays import Floats
from recommender.engine.click_model.model import ClickModel

LOG_POSITIONS = np.log(np.arange(1, 31))
DEFAULT_POSITION_BIASES = -0.3 * LOG_POSITIONS


@dataclass(frozen=True, eq=False)
class ClickBiases:
    """The terms of a click's logit that do not depend on the visitor."""

    position_biases: Floats = field(default_factory=lambda: DEFAULT_POSITION_BIASES)
    """In logits, from position 1. Later positions are extrapolated in the log of the position."""
    item_biases: Mapping[str, float] = field(default_factory=dict)
    """In logits, by key: an item's utility beyond its features and its bias in `click_model`."""
    click_model: ClickModel = field(default_factory=ClickModel)

    def get_item_biases(self, keys: Sequence[str]) -> Floats:
        """Return the total bias of each item, which is 0 for an unknown key."""
        pooled_biases = self.click_model.get_item_biases(keys)
        return np.add(self.get_residual_biases(keys), pooled_biases, dtype=np.float32)

    def get_residual_biases(self, keys: Sequence[str]) -> Floats:
        """Return the part of each item's bias that is in `item_biases`."""
        return np.array([self.item_biases.get(key, 0) for key in keys], dtype=np.float32)

    def get_logit_offsets(self, keys: Sequence[str]) -> Floats:
        """Return the position bias plus the item bias, for each item of a slate."""
        biases = self.position_biases[: len(keys)]
        if len(keys) > len(biases):
            log_ratios = np.log(np.arange(len(biases), len(keys)) + 1) / LOG_POSITIONS[-1]
            biases = np.r_[biases, biases[0] + log_ratios * (biases[-1] - biases[0])]
        return np.add(biases, self.get_item_biases(keys), dtype=np.float32)
