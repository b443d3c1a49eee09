"""The effect of each kind of event on the posterior, and the repair of contradictions."""

import numpy as np
import pytest

from hotels.demo import generate_hotel_rows
from recommender.engine.candidates.filters import Search
from recommender.engine.feedback.choices import EventStrength
from recommender.engine.taste.strategy import TasteStrategy
from tests.support.factories import build_choice, build_item_index

ITEM_INDEX = build_item_index(generate_hotel_rows(3, 600))
PRICES = ITEM_INDEX.numeric_values["price"]
EXPENSIVE, CHEAP = np.quantile(PRICES, 0.8) < PRICES, np.quantile(PRICES, 0.2) > PRICES


def make_choices(count, chosen_mask, seed=0, strength=1, **fields):
    """Return choices of one hotel in `chosen_mask` over three from the opposite price range."""
    rng, alternative_mask = (
        np.random.default_rng(seed),
        CHEAP if chosen_mask is EXPENSIVE else EXPENSIVE,
    )
    slates = [
        [
            *rng.choice(np.flatnonzero(alternative_mask), 3, replace=False),
            rng.choice(np.flatnonzero(chosen_mask)),
        ]
        for _ in range(count)
    ]
    return [build_choice(ITEM_INDEX, rows, [0, 0, 0, strength], **fields) for rows in slates]


def compute_expensive_advantage(choices):
    hypotheses = TasteStrategy().repair(ITEM_INDEX, choices).filter_state.hypotheses
    utilities = ITEM_INDEX.design_matrix @ (hypotheses.probabilities @ hypotheses.means)
    return utilities[EXPENSIVE].mean() - utilities[CHEAP].mean()


def compute_choice_weights(choices):
    return np.array(
        [
            np.mean(pair_weights)
            for pair_weights in TasteStrategy().repair(ITEM_INDEX, choices).get_constraint_weights()
        ]
    )


def test_clicks_override_the_prior():
    assert (
        compute_expensive_advantage([])
        < 0
        < compute_expensive_advantage(make_choices(3, EXPENSIVE))
    )


def test_stronger_events_shift_the_posterior_further():
    opposing_choices = make_choices(2, CHEAP, seed=1)
    advantages = [
        compute_expensive_advantage(
            opposing_choices + make_choices(1, EXPENSIVE, strength=strength)
        )
        for strength in list(EventStrength)[2:]
    ]
    assert advantages == sorted(set(advantages))


def test_click_at_the_last_position_is_stronger_evidence_than_at_the_first():
    expensive_row, cheap_rows = np.flatnonzero(EXPENSIVE)[0], np.flatnonzero(CHEAP)[:6]
    top = build_choice(ITEM_INDEX, [expensive_row, *cheap_rows], [1, 0, 0, 0, 0, 0, 0])
    bottom = build_choice(ITEM_INDEX, [*cheap_rows, expensive_row], [0, 0, 0, 0, 0, 0, 1])
    assert compute_expensive_advantage([bottom]) > compute_expensive_advantage([top])


def test_skipped_slate_is_weak_evidence():
    expensive_rows, cheap_rows = np.flatnonzero(EXPENSIVE)[:4], np.flatnonzero(CHEAP)[:3]
    baseline = build_choice(ITEM_INDEX, expensive_rows, [1, 0, 0, 0])
    with_skipped_slate = build_choice(
        ITEM_INDEX, expensive_rows, [1, 0, 0, 0], skipped_slate=ITEM_INDEX.items.take(cheap_rows)
    )
    direct_comparison = build_choice(ITEM_INDEX, [expensive_rows[0], *cheap_rows], [1, 0, 0, 0])
    weak, strong = (
        compute_expensive_advantage([with_skipped_slate]),
        compute_expensive_advantage([baseline, direct_comparison]),
    )
    assert (
        0
        < weak - compute_expensive_advantage([baseline])
        < (strong - compute_expensive_advantage([baseline])) / 2
    )


def test_filter_is_soft_evidence():
    rows, search = (
        np.flatnonzero(EXPENSIVE)[:4],
        Search("town", at_least={"price": PRICES[EXPENSIVE].min()}),
    )
    filtered = build_choice(ITEM_INDEX, rows, [1, 0, 0, 0], search=search)
    assert (
        compute_expensive_advantage([filtered])
        > compute_expensive_advantage([build_choice(ITEM_INDEX, rows, [1, 0, 0, 0])]) + 1
    )


def test_item_opened_by_a_link_is_evidence():
    assert (
        compute_expensive_advantage([build_choice(ITEM_INDEX, [PRICES.argmax()], [1])])
        > compute_expensive_advantage([]) + 0.5
    )


def test_dismissal_lowers_the_utility():
    clicked = make_choices(2, EXPENSIVE)
    dismissed = make_choices(1, EXPENSIVE, seed=1, strength=EventStrength.DISMISS)
    assert (
        compute_expensive_advantage(clicked + dismissed)
        < compute_expensive_advantage(clicked) - 0.5
    )
    assert len(TasteStrategy().repair(ITEM_INDEX, dismissed).get_constraint_weights()[0]) == 3


def test_only_the_outlying_click_is_down_weighted():
    history = (
        make_choices(7, EXPENSIVE)
        + make_choices(1, CHEAP, seed=1)
        + make_choices(6, EXPENSIVE, seed=2)
    )
    choice_weights = compute_choice_weights(history)
    assert choice_weights[7] < 0.5 < np.delete(choice_weights, 7).min()
    assert compute_expensive_advantage(history) > 3


def test_change_point_drops_earlier_choices():
    history = make_choices(12, EXPENSIVE) + make_choices(5, CHEAP, seed=1)
    choice_weights = compute_choice_weights(history)
    assert choice_weights[:12].max() < 0.1 < 0.9 < choice_weights[12:].min()
    assert compute_expensive_advantage(history) < -3


def test_session_timeout_discounts_earlier_choices_sooner():
    earlier = make_choices(7, EXPENSIVE)
    today, next_year = make_choices(1, CHEAP, seed=1), make_choices(1, CHEAP, seed=1, timestamp=3e7)
    assert (
        compute_choice_weights(earlier + next_year)[0]
        < compute_choice_weights(earlier + today)[0] - 0.3
    )


def test_state_cache_does_not_change_the_result():
    history, incremental_strategy = (
        make_choices(6, EXPENSIVE) + make_choices(4, CHEAP),
        TasteStrategy(),
    )
    for end in range(len(history)):
        incremental_strategy.repair(ITEM_INDEX, history[:end])
    cached_hypotheses = incremental_strategy.repair(ITEM_INDEX, history).filter_state.hypotheses
    assert cached_hypotheses.means == pytest.approx(
        TasteStrategy().repair(ITEM_INDEX, history).filter_state.hypotheses.means
    )
