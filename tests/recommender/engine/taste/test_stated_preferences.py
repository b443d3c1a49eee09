"""Filters, rare labels, old ratings and listless events all reach a visitor's picks."""

from dataclasses import replace

import numpy as np
import pytest

from hotels.demo import generate_hotel_rows
from hotels.features import FEATURES, build_feature_row
from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.candidates.filters import Search
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.click_model.event_log import ItemEvent, build_visitor_log
from recommender.engine.click_model.training import fit_click_model
from recommender.engine.features.types import Items, Number, Tags
from recommender.engine.feedback.choices import Choice, get_recent_choices
from recommender.engine.feedback.ratings import derive_ratings
from recommender.engine.strategies.base import SamplingMode
from recommender.engine.taste.strategy import TasteStrategy

HOTELS = list(generate_hotel_rows(3, 2000))
ITEM_INDEX = ItemIndex(
    FEATURES,
    Items.from_rows(FEATURES, (build_feature_row(key, hotel) for key, hotel in enumerate(HOTELS))),
    texts=[hotel["district"].lower() for hotel in HOTELS],
)
LOWER_THIRDS = {
    name: np.nanquantile(ITEM_INDEX.numeric_values[name], 1 / 3)
    for name in ("price", "distance_km")
}
POOL_LABEL = next(label for label in ITEM_INDEX.rows_by_tag["amenities"] if "pool" in label.lower())
POOL_SEARCH = Search(tags={"amenities": [POOL_LABEL]})


def select_picks(choices, seed=0, size=7, population=None, item_index=ITEM_INDEX):
    strategy, rng = TasteStrategy(population), np.random.default_rng(seed)
    posterior = strategy.repair(item_index, choices).sample(SamplingMode.APPROXIMATE, rng)
    mask = np.ones(len(item_index), dtype=bool)
    candidates = CandidateSet(mask, mask, size)
    shortlist = strategy.rank(item_index, posterior, candidates, rng)
    return strategy.select(item_index, posterior, shortlist, candidates, rng)


def open_four_results(search, seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.flatnonzero(ITEM_INDEX.get_filter_mask(search)))[:20]
    strengths = tuple(rng.permutation([1] * 4 + [0] * 4).tolist() + [0] * (len(rows) - 8))
    return Choice(ITEM_INDEX.take(rows.tolist()), strengths, ITEM_INDEX.basis, search=search)


def choose_matching_items(item_index, mask, count):
    rng = np.random.default_rng(0)
    slates = [
        [*rng.choice(np.flatnonzero(~mask), 6, replace=False), rng.choice(np.flatnonzero(mask))]
        for _ in range(count)
    ]
    return [Choice(item_index.take(rows), (0,) * 6 + (1,), item_index.basis) for rows in slates]


@pytest.mark.parametrize(
    "search",
    [
        Search(at_most=LOWER_THIRDS),
        POOL_SEARCH,
        *(Search(text=district) for district in sorted(set(ITEM_INDEX.texts))[:4]),
    ],
)
def test_picks_match_a_cleared_filter(search):
    mask = ITEM_INDEX.get_filter_mask(search)
    counts = [
        mask[select_picks([open_four_results(search, seed)], seed)].sum() for seed in range(5)
    ]
    assert min(counts) >= 5, counts


def test_later_choices_and_a_new_session_end_a_stated_preference():
    def get_preferences(choices):
        return TasteStrategy().repair(ITEM_INDEX, choices).filter_state.stated_preferences

    filtered, mask = open_four_results(POOL_SEARCH), ITEM_INDEX.get_filter_mask(POOL_SEARCH)
    assert get_preferences([filtered, *choose_matching_items(ITEM_INDEX, mask, 5)])
    assert not get_preferences([filtered, *choose_matching_items(ITEM_INDEX, ~mask, 5)])
    assert not get_preferences([replace(filtered, ends_session=True)])


@pytest.mark.parametrize("label", [32, 60])
def test_uncommon_label_is_learned_from_clicks(label):
    rng, features = np.random.default_rng(0), [Number("price", prefer=-1), Tags("labels")]
    label_masks = rng.random((2000, 64)) < np.geomspace(0.4, 0.02, 64)
    rows = (
        {"key": key, "price": rng.uniform(5, 50), "labels": np.flatnonzero(mask).tolist()}
        for key, mask in enumerate(label_masks)
    )
    item_index, mask = ItemIndex(features, Items.from_rows(features, rows)), label_masks[:, label]
    choices = choose_matching_items(item_index, mask, 12)
    assert mask[select_picks(choices, item_index=item_index)].sum() >= 5


def test_explicit_rating_outlives_the_choice_window():
    rated = Choice(ITEM_INDEX.take([5]), (2,), ITEM_INDEX.basis, ratings={"5": 9.0})
    later = choose_matching_items(ITEM_INDEX, ITEM_INDEX.get_filter_mask(POOL_SEARCH), 100)
    recent = get_recent_choices([rated, *later])
    assert len(recent) <= 49
    assert ("5", 9.0, True) in derive_ratings(recent)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("bestseller_fraction", [0.5, 1])
def test_listless_bookings_put_bestsellers_in_a_newcomers_picks(seed, bestseller_fraction):
    rng = np.random.default_rng(seed)
    bestsellers = rng.choice(len(ITEM_INDEX), 20, replace=False)
    booked_rows = np.where(
        rng.random(6000) < bestseller_fraction,
        rng.choice(bestsellers, 6000),
        rng.choice(len(ITEM_INDEX), 6000),
    )
    logs = (build_visitor_log(FEATURES, [ItemEvent(str(row), "booking", 0)]) for row in booked_rows)
    population = TasteStrategy().merge_click_model(
        fit_click_model(FEATURES, ITEM_INDEX.items, logs)
    )
    assert np.isin(select_picks([], seed, 20, population), bestsellers).sum() >= 10
