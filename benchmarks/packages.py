"""Measure the package search against a MILP solver, and the regret of simulated guests.

All hotels are generated. Times are process times.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median

import config  # noqa: F401 (before NumPy)

# isort: split
import django

django.setup()

import numpy as np  # noqa: E402
from scipy import linalg, optimize  # noqa: E402

from benchmarks.site.timing import print_table  # noqa: E402
from hotels.demo import generate_hotel_rows  # noqa: E402
from hotels.features import FEATURES, build_feature_row  # noqa: E402
from recommender.engine.arrays import Floats, RowIndices  # noqa: E402
from recommender.engine.candidates.index import ItemIndex  # noqa: E402
from recommender.engine.features.types import Items  # noqa: E402
from recommender.engine.packages.knapsack import Costs, find_top_packages  # noqa: E402
from recommender.engine.packages.options import Options, build_options  # noqa: E402
from recommender.engine.packages.selection import select_packages  # noqa: E402
from recommender.engine.strategies.base import SamplingMode  # noqa: E402
from recommender.engine.taste.strategy import TasteStrategy  # noqa: E402
from recommender.evaluation.sessions import StrategyRecommender, run_session  # noqa: E402
from recommender.evaluation.simulator import UserSeed  # noqa: E402
from recommender.evaluation.user_models import ItemFeatures  # noqa: E402

GUEST_KINDS = "thesis", "noisy", "linear", "budget"
PRICE_LEVELS = 1.0, 0.7, 1.4
CLICK_COUNT, SLATE_SIZE = 10, 5
METHODS = "First package", "Best of 5 packages", "Equal nightly budget", "Best rated"


def time_call(function: Callable[[], object], rounds: int) -> float:
    """Return the median time of `function` in milliseconds."""
    times = []
    for _ in range(rounds):
        start = time.process_time()
        function()
        times.append(1000 * (time.process_time() - start))
    return median(times)


def build_slot(amounts: Floats, scores: Floats) -> Options:
    ids = np.arange(len(amounts))
    return build_options(amounts, scores, None, ids, ids >= 0)


def solve_milp(costs: Sequence[Costs], utilities: Sequence[Floats], limit: int) -> float:
    """Return the best package's utility, to the solver's default tolerance."""
    one_per_slot = linalg.block_diag(*(np.ones(len(column)) for column in costs))
    result = optimize.milp(
        -np.concatenate(utilities),
        integrality=1,
        bounds=optimize.Bounds(0, 1),
        constraints=[
            optimize.LinearConstraint(one_per_slot, 1, 1),
            optimize.LinearConstraint(np.concatenate(costs), 0, limit),
        ],
        # With presolve, which is the default, it is slower.
        options={"presolve": False},
    )
    assert result.fun is not None
    return -result.fun


def measure_speed(seed: int, milp_max_items: int) -> None:
    rng, rows = np.random.default_rng(seed), []
    for slot_count, item_count in (3, 5000), (5, 50_000):
        # Utility rises with price, so that the limit binds.
        log_prices = rng.normal(10.5, 0.5, (slot_count, item_count))
        scores = log_prices + rng.normal(0, 0.5, log_prices.shape)
        slots = list(map(build_slot, np.exp(log_prices), scores, strict=True))
        costs, utilities = [slot.costs for slot in slots], [slot.utilities for slot in slots]
        limit = int(slot_count * np.exp(10.5))
        search = partial(find_top_packages, costs, utilities, limit, SLATE_SIZE)
        select = partial(select_packages, [slots], [1] * slot_count, limit, np.zeros(3), SLATE_SIZE)
        search_ms, indices, is_exact = time_call(search, 9), *search()
        row: list[object] = [f"{slot_count} × {item_count:,}", search_ms, time_call(select, 5)]
        assert is_exact
        if item_count <= milp_max_items:
            start, milp_utility = time.process_time(), solve_milp(costs, utilities, limit)
            milp_ms = 1000 * (time.process_time() - start)
            assert sum(map(np.take, utilities, indices[0], strict=True)) >= milp_utility - 1e-6
            row += [milp_ms, milp_ms / search_ms]
        rows.append(row)
    headings = ["Slots", "Best 5 (ms)", "Diverse 5 (ms)", "MILP, best 1 (ms)", "MILP / best 5"]
    print_table("The search", headings, rows)


def build_city(seed: int, index: int, hotel_count: int) -> ItemFeatures:
    hotels = generate_hotel_rows(seed * len(PRICE_LEVELS) + index, hotel_count)
    rows = [
        build_feature_row(f"{index}-{row}", hotel | {"price": hotel["price"] * PRICE_LEVELS[index]})
        for row, hotel in enumerate(hotels)
        if hotel["price"]
    ]
    return ItemFeatures(ItemIndex(FEATURES, Items.from_rows(FEATURES, rows), f"city-{index}"))


def compute_regrets(cities: Sequence[ItemFeatures], user_seed: UserSeed) -> list[float]:
    """Return the regret of each of `METHODS`, in standard deviations of the guest's utility.

    The guest has the same preferences in each city, and clicks only in the first.
    """
    strategy, indexes = TasteStrategy(), [city.item_index for city in cities]
    user, user_rng, rng = user_seed.create_user(cities[0])
    nights = user_rng.integers(1, 6, len(cities))
    amounts = [100 * n * i.numeric_values["price"] for n, i in zip(nights, indexes, strict=True)]
    limit = int(user_rng.uniform(0.7, 1.3) * sum(map(np.median, amounts)))
    recommender = StrategyRecommender(strategy, indexes[0], rng)
    run_session(user, recommender, user_rng, CLICK_COUNT)
    slots, true_utilities, ratings = [], [], []
    for city, city_amounts, weight in zip(cities, amounts, nights / nights.sum(), strict=True):
        evidence = strategy.repair(city.item_index, recommender.choices)
        posterior = evidence.sample(SamplingMode.APPROXIMATE, rng)
        slots.append(build_slot(city_amounts, strategy.score_index(city.item_index, posterior)))
        utilities = user_seed.create_user(city)[0].utilities
        true_utilities.append(weight * utilities / user.utilities.std())
        ratings.append(weight * np.nan_to_num(city.item_index.numeric_values["rating"]))
    costs = [slot.costs for slot in slots]

    def get_true_utility(rows: Sequence[int] | RowIndices) -> float:
        return float(sum(map(np.take, true_utilities, rows, strict=True)))

    packages = select_packages([slots], nights.tolist(), limit, np.zeros(3), SLATE_SIZE)
    slate_utilities = [get_true_utility(package.options.rows) for package in packages]
    equal_rows = [
        int(np.where(slot.costs <= leg_limit, slot.utilities, -slot.costs - 1e9).argmax())
        for slot, leg_limit in zip(slots, limit * nights / nights.sum(), strict=True)
    ]
    best_rated, optimum = (
        get_true_utility(find_top_packages(costs, values, limit, 1).indices[0])
        for values in (ratings, true_utilities)
    )
    results = slate_utilities[0], max(slate_utilities), get_true_utility(equal_rows), best_rated
    return [optimum - utility for utility in results]


def measure_regret(seed: int, guest_count: int, hotel_count: int) -> None:
    cities = [build_city(seed, index, hotel_count) for index in range(len(PRICE_LEVELS))]
    regrets = {
        kind: [compute_regrets(cities, UserSeed(seed, kind, n)) for n in range(guest_count)]
        for kind in GUEST_KINDS
    }
    regrets["all"] = [row for rows in regrets.values() for row in rows]
    table = []
    for kind, rows in regrets.items():
        errors = np.std(rows, axis=0, ddof=1) / np.sqrt(len(rows))
        cells = zip(np.mean(rows, axis=0), errors, strict=True)
        table.append([kind, *(f"{mean:.2f} ± {error:.2f}" for mean, error in cells)])
    print_table(f"Mean regret after {CLICK_COUNT} clicks, ± standard error", ["", *METHODS], table)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.packages", description=__doc__)
    parser.add_argument("measure", choices=["speed", "regret"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--guests", type=int, default=50, help="For each kind of guest.")
    parser.add_argument("--hotels", type=int, default=2000, help="For each city of `regret`.")
    parser.add_argument("--milp-max-items", type=int, default=5000, help="For each slot.")
    options = parser.parse_args()
    if options.measure == "speed":
        measure_speed(options.seed, options.milp_max_items)
    else:
        measure_regret(options.seed, options.guests, options.hotels)


main()
