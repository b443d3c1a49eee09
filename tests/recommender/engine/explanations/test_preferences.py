from dataclasses import replace
from uuid import uuid4

import numpy as np
import pytest

from hotels.demo import generate_hotel_rows
from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.candidates.overrides import QuoteTable
from recommender.engine.explanations.reasons import EXPLORING_REASON, get_reason_codes
from recommender.engine.strategies.base import SamplingMode
from recommender.engine.taste.strategy import TasteStrategy
from tests.support.factories import build_choice, build_item_index

ITEM_INDEX, TASTE = build_item_index(generate_hotel_rows(1, 600)), TasteStrategy()
PRICE = ITEM_INDEX.numeric_values["price"]


def simulate_clicks(utilities, seed=0, eligible_mask=None, click_count=10):
    rng, choices = np.random.default_rng(seed), []
    for _ in range(click_count):
        rows = rng.choice(
            len(ITEM_INDEX) if eligible_mask is None else np.flatnonzero(eligible_mask),
            7,
            replace=False,
        )
        best = utilities[rows].argmax()
        choices.append(
            build_choice(ITEM_INDEX, rows, [int(position == best) for position in range(7)])
        )
    return TASTE.repair(ITEM_INDEX, choices).sample(SamplingMode.APPROXIMATE, rng), choices


def infer_preferences(*args, **kwargs):
    posterior, choices = simulate_clicks(*args, **kwargs)
    return {
        preference.code: preference
        for preference in TASTE.infer_preferences(ITEM_INDEX, posterior, choices)
    }


@pytest.mark.parametrize(
    ("utilities", "code"),
    [
        (-PRICE, "low:price:"),
        (ITEM_INDEX.numeric_values["distance_km"], "high:distance_km:"),
        (
            ITEM_INDEX.make_mask(ITEM_INDEX.rows_by_tag["amenities"]["kitchen"]),
            "tag:amenities:kitchen",
        ),
        (-abs(PRICE - 170), "near:price:1"),
    ],
)
def test_true_preference_is_inferred(utilities, code):
    assert any(inferred_code.startswith(code) for inferred_code in infer_preferences(utilities))


def test_slate_composition_alone_yields_no_preference():
    """All shown items are cheap, which the prior favours, but the clicks are random."""
    results = [
        infer_preferences(
            np.random.default_rng(seed).random(len(ITEM_INDEX)), 99 + seed, PRICE < 120
        )
        for seed in range(30)
    ]
    assert sum("low:price:" in preferences for preferences in results) <= 1
    assert sum(map(bool, results)) <= 4


def test_two_clicks_yield_no_preference():
    assert not infer_preferences(-PRICE, click_count=2)


def test_reason_requires_the_trait_and_exploration_is_marked():
    all_items, rows = ~ITEM_INDEX.make_mask([]), [PRICE.argmin(), PRICE.argmax()]
    cheap = [infer_preferences(-PRICE)["low:price:"]]
    first, second = get_reason_codes(
        ITEM_INDEX, rows, CandidateSet(all_items, all_items), -PRICE, cheap, ~all_items
    )
    assert first == ["low:price:"]
    assert "price" not in second[0]
    assert EXPLORING_REASON in second


def summarise_preferences(item_index, posterior, choices):
    preferences = TASTE.infer_preferences(item_index, posterior, choices)
    return [
        (
            preference.code,
            preference.match_count,
            preference.probability,
            preference.item_mask.tolist(),
        )
        for preference in preferences
    ]


@pytest.mark.parametrize("link_count", [0, 5])
@pytest.mark.parametrize(
    "utilities", [-PRICE, ITEM_INDEX.numeric_values["distance_km"], -abs(PRICE - 170)]
)
def test_cached_traits_do_not_leak_between_contexts(utilities, link_count):
    posterior, choices = simulate_clicks(utilities)
    choices = [
        build_choice(ITEM_INDEX, [row], [1]) for row in np.argsort(-utilities)[:link_count]
    ] + choices[link_count:]
    assert summarise_preferences(ITEM_INDEX, posterior, choices)
    for prices in (PRICE[::-1], PRICE * 0.6, PRICE * 1.5):
        overridden = ITEM_INDEX.apply_overrides(
            QuoteTable(ITEM_INDEX.items.keys, ITEM_INDEX.available, {"price": prices})
        )
        uncached = ItemIndex(ITEM_INDEX.features, overridden.items)
        uncached.basis = ITEM_INDEX.basis
        copied_choices = [replace(choice, slate_id=uuid4()) for choice in choices]
        assert summarise_preferences(overridden, posterior, choices) == summarise_preferences(
            uncached, posterior, copied_choices
        )


def test_changed_choices_change_the_preferences():
    posterior, choices = simulate_clicks(-PRICE)
    assert summarise_preferences(ITEM_INDEX, posterior, choices)
    undone = [replace(choice, strengths=(0,) * 7) for choice in choices]
    assert not summarise_preferences(ITEM_INDEX, posterior, undone)
    assert not summarise_preferences(
        ITEM_INDEX, posterior, [*choices[:-1], replace(choices[-1], ends_session=True)]
    )


def test_exploratory_item_has_no_personal_reason():
    all_items, cheap = ~ITEM_INDEX.make_mask([]), [infer_preferences(-PRICE)["low:price:"]]
    (codes,) = get_reason_codes(
        ITEM_INDEX, [PRICE.argmin()], CandidateSet(all_items, all_items), PRICE, cheap, ~all_items
    )
    assert codes == ["merit:price:", EXPLORING_REASON]
