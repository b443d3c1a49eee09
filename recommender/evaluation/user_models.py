"""User models. Each simulated user has a utility for every item, which is hidden from strategies.

Utilities depend on five features, in this order: price, stars, distance, rating and amenity count.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from recommender.engine.arrays import Floats, RowIndices
from recommender.engine.candidates.index import ItemIndex

UTILITY_FEATURES = ("price", "stars", "distance_km", "rating", "amenity_count")
PRICE, STARS, DISTANCE, RATING, AMENITIES = range(5)
DRIFT_ROUND = 10
KM_PER_DEGREE = 111.2
SEGMENT_COUNT, SEGMENT_LIKED_FRACTION = 4, 0.05
REPEAT_PROBABILITY = 0.42
UTILITY_WEIGHT, POSITION_WEIGHT, ABOVE_LAST_CLICK_PENALTY = 0.25, 1.3, 1.2


class UnsuitableCatalogueError(ValueError):
    """The catalogue lacks a feature that a user model needs."""


class ItemFeatures:
    """The features of an item index as user models read them. Missing values are the median."""

    def __init__(self, item_index: ItemIndex) -> None:
        self.item_index = item_index
        self.raw_values = np.column_stack(
            [_impute_median(item_index.numeric_values[name]) for name in UTILITY_FEATURES]
        )

    @cached_property
    def min_max_scaled(self) -> Floats:
        return _rescale(self.raw_values, self.raw_values.min(axis=0), self.raw_values.max(axis=0))

    @cached_property
    def robust_scaled(self) -> Floats:
        """The features, with log price, scaled between their 1st and 99th percentiles."""
        values = self.raw_values.copy()
        values[:, PRICE] = np.log(values[:, PRICE])
        low, high = np.percentile(values, [1, 99], axis=0)
        return np.clip(_rescale(values, low, high), -0.2, 1.2)

    @cached_property
    def coordinates_km(self) -> Floats:
        """Kilometres north and east, or NaN."""
        missing = (np.nan, np.nan)
        degrees: Floats = np.array(
            [location or missing for location in self.item_index.items.column("place")]
        )
        if np.isnan(degrees).all():
            raise UnsuitableCatalogueError("district guests need hotels with coordinates")
        degrees[:, 1] *= np.cos(np.radians(np.nanmedian(degrees[:, 0])))
        return degrees * KM_PER_DEGREE

    @cached_property
    def selective_amenities(self) -> Floats:
        """A column for each amenity that between 5% and 60% of the items have."""
        rows_by_label = self.item_index.rows_by_tag.get("amenities", {})
        masks = [self.item_index.make_mask(rows_by_label[label]) for label in sorted(rows_by_label)]
        selective = [mask for mask in masks if 0.05 <= mask.mean() <= 0.6]
        if len(selective) < 2:
            raise UnsuitableCatalogueError(
                "amenities guests need two amenities that 5% to 60% of the hotels have"
            )
        return np.column_stack(selective).astype(float)


def _impute_median(values: Floats) -> Floats:
    missing = np.isnan(values)
    return np.where(missing, 1 if missing.all() else np.median(values[~missing]), values)


def _rescale(values: Floats, low: Floats, high: Floats) -> Floats:
    return (values - low) / np.where(high > low, high - low, 1)


@dataclass(frozen=True)
class SimulatedUser:
    """A simulated user: item utilities and a click model."""

    utilities: Floats
    is_noisy: bool = True
    click_quantile: float | None = None
    """If set, items are clicked independently, mostly those above this quantile of utility."""
    after_drift: SimulatedUser | None = None
    errors: Floats | None = None
    """For the thesis's user model: each item's min-max features minus the ideal point."""

    def get_user_at_round(self, index: int) -> SimulatedUser:
        return self.after_drift if self.after_drift and index >= DRIFT_ROUND else self

    @cached_property
    def ranks(self) -> RowIndices:
        """Each item's rank by utility, from 0."""
        return np.argsort(np.argsort(-self.utilities, kind="stable"))

    @cached_property
    def logits(self) -> Floats:
        """The utilities on the logit scale."""
        return self.utilities / (self.utilities.std() or 1) / 0.2

    def sample_clicks(self, slate: RowIndices, rng: np.random.Generator) -> list[int]:
        """Return the zero-based positions in `slate` that the user clicks."""
        if not self.is_noisy:
            return [int(self.utilities[slate].argmax())]
        logits = self.logits[slate] - 0.5 * np.log(np.arange(1, len(slate) + 1))
        if self.click_quantile is not None:
            probabilities = 0.02 + 0.5 * expit(
                logits - np.quantile(self.logits, self.click_quantile)
            )
            return [
                int(position) for position in np.flatnonzero(rng.random(len(slate)) < probabilities)
            ]
        if rng.random() < 0.1:
            return [int(rng.integers(len(slate)))]
        return [int((logits + rng.gumbel(size=len(slate))).argmax())]


@dataclass(frozen=True)
class CalibratedUser(SimulatedUser):
    """A user who repeats clicks and reads down a list, as those of a public hotel log do."""

    clicked_rows: list[int] = field(default_factory=list)

    def sample_clicks(self, slate: RowIndices, rng: np.random.Generator) -> list[int]:
        last_positions = np.flatnonzero(np.isin(slate, self.clicked_rows[-1:])).tolist()
        position = self.sample_position(slate, next(iter(last_positions), None), rng)
        self.clicked_rows.append(int(slate[position]))
        return [position]

    def sample_position(
        self, rows: RowIndices, last_position: int | None, rng: np.random.Generator
    ) -> int:
        """Return the position of the next click: often `last_position`, or one just below it."""
        if last_position is not None and rng.random() < REPEAT_PROBABILITY:
            return last_position
        offsets = np.arange(len(rows)) - (-1 if last_position is None else last_position)
        logits = UTILITY_WEIGHT * self.logits[rows] + rng.gumbel(size=len(rows))
        logits -= POSITION_WEIGHT * np.log(np.maximum(np.abs(offsets), 1))
        logits -= ABOVE_LAST_CLICK_PENALTY * (offsets < 0)
        return int(np.where(offsets == 0, -np.inf, logits).argmax())


def sample_ideal_point(rng: np.random.Generator) -> Floats:
    """Sample an ideal item (thesis, 4.2). The thesis omits the divisor and thresholds."""
    income = 25007 * ((1 - rng.random()) ** -0.5 - 1) ** 0.5  # Burr XII, with c = k = 2
    price = min(income / 100_000, 1)
    stars = rng.beta(8, 2) if price > 0.3 else rng.beta(2, 8) if price < 0.12 else rng.beta(8, 8)
    return np.array([price, stars, rng.beta(1, 3), rng.beta(6, 2), rng.random()])


def create_thesis_user(item_features: ItemFeatures, rng: np.random.Generator) -> SimulatedUser:
    """Create a user who always clicks the item nearest to an ideal point."""
    errors = item_features.min_max_scaled - sample_ideal_point(rng)
    return SimulatedUser(-np.linalg.norm(errors, axis=1), is_noisy=False, errors=errors)


def create_noisy_user(item_features: ItemFeatures, rng: np.random.Generator) -> SimulatedUser:
    """Create a user with an ideal point, random feature weights and noisy clicks."""
    return SimulatedUser(
        -np.sqrt(
            (item_features.robust_scaled - sample_ideal_point(rng)) ** 2 @ rng.dirichlet([2] * 5)
        )
    )


def create_linear_user(item_features: ItemFeatures, rng: np.random.Generator) -> SimulatedUser:
    return SimulatedUser(item_features.robust_scaled @ rng.normal([-0.5, 0.3, -0.4, 0.5, 0.2], 0.4))


def create_budget_user(item_features: ItemFeatures, rng: np.random.Generator) -> SimulatedUser:
    """Create a user who maximises quality under a price ceiling."""
    prices = item_features.raw_values[:, PRICE]
    excess = np.clip(prices / np.percentile(prices, rng.uniform(15, 85)) - 1, 0, 1)
    quality = item_features.robust_scaled[:, STARS:] @ (rng.dirichlet([1] * 4) * [1, -1, 1, 1])
    return SimulatedUser(quality - 3 * excess - 0.1 * item_features.robust_scaled[:, PRICE])


def create_drift_user(item_features: ItemFeatures, rng: np.random.Generator) -> SimulatedUser:
    """Create a `noisy` user whose preferences are replaced at `DRIFT_ROUND`."""
    return replace(
        create_noisy_user(item_features, rng), after_drift=create_noisy_user(item_features, rng)
    )


def create_district_user(item_features: ItemFeatures, rng: np.random.Generator) -> SimulatedUser:
    """Create a user who prefers items within 1 to 2 km of a random item's location."""
    centre = rng.choice(item_features.coordinates_km[~np.isnan(item_features.coordinates_km[:, 0])])
    distances = np.linalg.norm(item_features.coordinates_km - centre, axis=1)
    proximity = np.nan_to_num(np.exp(-distances / rng.uniform(1, 2)))
    return SimulatedUser(
        proximity + 0.3 * _sample_linear_utilities(item_features, rng, float(proximity.std()))
    )


def create_amenities_user(item_features: ItemFeatures, rng: np.random.Generator) -> SimulatedUser:
    """Create a user who prefers items with two particular amenities."""
    match_counts = rng.choice(item_features.selective_amenities, 2, replace=False, axis=1).sum(
        axis=1
    )
    return SimulatedUser(
        match_counts + 0.3 * _sample_linear_utilities(item_features, rng, float(match_counts.std()))
    )


def create_browser_user(item_features: ItemFeatures, rng: np.random.Generator) -> SimulatedUser:
    """Create a `noisy` or `budget` user who clicks each item independently."""
    create_user = create_noisy_user if rng.random() < 0.5 else create_budget_user
    return replace(create_user(item_features, rng), click_quantile=rng.uniform(0.85, 0.97))


def create_calibrated_user(item_features: ItemFeatures, rng: np.random.Generator) -> CalibratedUser:
    """Create a `noisy` or `budget` user whose clicks depend mostly on position and repetition."""
    create_user = create_noisy_user if rng.random() < 0.5 else create_budget_user
    return CalibratedUser(create_user(item_features, rng).utilities)


def create_hidden_user(item_features: ItemFeatures, rng: np.random.Generator) -> SimulatedUser:
    """Create a user in one of a few segments, each of which likes its own random items."""
    segment_rng = np.random.default_rng([SEGMENT_COUNT, int(rng.integers(SEGMENT_COUNT))])
    liked = segment_rng.random(len(item_features.item_index)) < SEGMENT_LIKED_FRACTION
    return SimulatedUser(liked + 0.3 * _sample_linear_utilities(item_features, rng, liked.std()))


def _sample_linear_utilities(
    item_features: ItemFeatures, rng: np.random.Generator, std: float
) -> Floats:
    utilities = create_linear_user(item_features, rng).utilities
    return utilities * (std or 1) / (utilities.std() or 1)


USER_MODELS: dict[str, Callable[[ItemFeatures, np.random.Generator], SimulatedUser]] = {
    "thesis": create_thesis_user,
    "noisy": create_noisy_user,
    "linear": create_linear_user,
    "budget": create_budget_user,
    "drift": create_drift_user,
    "district": create_district_user,
    "amenities": create_amenities_user,
    "browser": create_browser_user,
    "calibrated": create_calibrated_user,
    "hidden": create_hidden_user,
}
STANDARD_KINDS = ("thesis", "noisy", "linear", "budget", "drift")
"""The kinds that work with any catalogue, and click exactly once on every slate."""
