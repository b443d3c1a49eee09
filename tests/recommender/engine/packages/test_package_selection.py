from decimal import ROUND_CEILING, Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recommender.engine.packages.aggregates import PackageChoice, fit_term_weights
from recommender.engine.packages.knapsack import find_top_packages
from recommender.engine.packages.options import build_options
from recommender.engine.packages.reasons import compare_costs
from recommender.engine.packages.selection import select_packages


def build_slot(amounts, scores, ratings=None):
    amounts, ids = np.array(amounts, dtype=float), np.arange(len(amounts))
    return build_options(amounts, np.array(scores), ratings, ids, ids >= 0)


@pytest.fixture
def slots():
    rng = np.random.default_rng(0)
    amounts, noise, ratings = rng.lognormal(9, 0.5, (3, 500)), *rng.normal(size=(2, 3, 500))
    return list(map(build_slot, amounts, np.log(amounts) + noise, ratings, strict=True))


def select(slots, term_weights=(0, 0, 0), quantities=(1, 1, 1), limit=30_000):
    return select_packages([slots], quantities, limit, np.array(term_weights), 5)


def test_first_package_is_optimal_and_the_slate_has_more_items_than_the_top_five(slots):
    costs, utilities = [slot.costs for slot in slots], [slot.utilities for slot in slots]
    top_five = find_top_packages(costs, utilities, 30_000, 5).indices
    rows = np.array([package.options.rows for package in select(slots)])
    assert rows[0].tolist() == top_five[0].tolist()
    counts = [sum(len(set(column)) for column in slate.T) for slate in (top_five, rows)]
    assert counts[1] >= counts[0] + 3


@pytest.mark.parametrize("term_index", range(3))
def test_each_term_weight_moves_the_slate(slots, term_index):
    def get_mean_term(sign):
        packages = select(slots, sign * np.eye(3)[term_index])
        return np.mean([package.terms[term_index] for package in packages])

    assert get_mean_term(1) > get_mean_term(-1) + 0.05


@pytest.mark.parametrize(("quantities", "expected_rows"), [((3, 1), [1, 0]), ((1, 3), [0, 1])])
def test_larger_quantity_gets_the_upgrade_whatever_the_scores_scale(quantities, expected_rows):
    slots = [build_slot([1, 2], [0, 0.001]), build_slot([1, 2], [500, 900])]
    assert select(slots, quantities=quantities, limit=3)[0].options.rows.tolist() == expected_rows


def test_term_weights_recover_a_preference_for_the_minimum_rating():
    rng, choices = np.random.default_rng(0), []
    for _ in range(40):
        utilities, terms = rng.normal(0, 0.2, 5), rng.normal(size=(5, 3))
        logits = 3 * (utilities + 0.5 * terms[:, 2]) + rng.gumbel(size=5)
        choices.append(PackageChoice(utilities, terms, logits.argmax()))
    assert fit_term_weights(choices) == pytest.approx([0, 0, 0.5], abs=0.2)


@given(st.integers(0, 10**7), st.integers(1, 90), st.sampled_from(["1", "0.86", "1.0837"]))
def test_costs_equal_decimal_arithmetic_rounded_up(cents, quantity, rate):
    factor = quantity * Decimal(rate)
    (cost,) = build_slot([cents / 100 * float(factor * 100)], [0]).costs.tolist()
    assert cost == (cents * factor).to_integral_value(ROUND_CEILING)


def test_costs_are_compared_with_the_other_packages():
    others = [[30, 10, 5], [50, 20, 5]]
    expected = [("cheapest", None, 5), ("saves", 0, 30), ("spends", 1, 10)]
    assert compare_costs([10, 25, 5], others) == expected
    assert compare_costs([10, 25], [[10, 25]]) == compare_costs([10, 25], []) == []
