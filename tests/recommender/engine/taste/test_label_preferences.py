"""Labels that have no column in the basis are learned for each visitor."""

from dataclasses import replace

import numpy as np
import pytest

from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.candidates.filters import Search
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.encoders import Column
from recommender.engine.features.types import Items, Number, Tags
from recommender.engine.feedback.choices import Choice
from recommender.engine.strategies.base import SamplingMode
from recommender.engine.strategies.hybrid import HybridStrategy
from recommender.engine.taste.strategy import TasteStrategy


def build_labelled_index():
    rng, features = np.random.default_rng(0), [Number("price", prefer=-1), Tags("labels")]
    rows = (
        {"key": key, "price": rng.uniform(5, 50), "labels": np.flatnonzero(mask).tolist()}
        for key, mask in enumerate(rng.random((3000, 250)) < np.geomspace(0.3, 0.003, 250))
    )
    return ItemIndex(features, Items.from_rows(features, rows))


ITEM_INDEX = build_labelled_index()
ROWS_BY_LABEL = ITEM_INDEX.rows_by_tag["labels"]
LABELS_BY_FREQUENCY = sorted(ROWS_BY_LABEL, key=lambda label: -len(ROWS_BY_LABEL[label]))
RARE_LABEL = LABELS_BY_FREQUENCY[199]
RARE_ROWS = ROWS_BY_LABEL[RARE_LABEL]


def make_choices(rows, seed=0, is_clicked=True):
    """Return a choice for each of `rows`, from a slate that it shares with 6 random items."""
    rng = np.random.default_rng(seed)
    other_rows = np.setdiff1d(np.arange(len(ITEM_INDEX)), rows)
    strengths = (0,) * 6 + (1,) if is_clicked else (1,) + (0,) * 6
    return [
        Choice(ITEM_INDEX.take([*rng.choice(other_rows, 6), row]), strengths, ITEM_INDEX.basis)
        for row in rows
    ]


def sample_posterior(choices, strategy=None):
    evidence = (strategy or TasteStrategy()).repair(ITEM_INDEX, choices)
    return evidence.sample(SamplingMode.APPROXIMATE, np.random.default_rng(0))


def get_preferred_labels(choices):
    return [label_weight.label for label_weight in sample_posterior(choices).label_weights]


@pytest.mark.parametrize("strategy_class", [TasteStrategy, HybridStrategy])
@pytest.mark.parametrize("rank", [70, 120, 200])
def test_unseen_picks_have_the_clicked_label(strategy_class, rank):
    label, strategy, rng = LABELS_BY_FREQUENCY[rank - 1], strategy_class(), np.random.default_rng(0)
    rows = ROWS_BY_LABEL[label]
    posterior = sample_posterior(make_choices(rows[:5]), strategy)
    unseen_mask = ~ITEM_INDEX.make_mask(rows[:5])
    candidates = CandidateSet(unseen_mask, unseen_mask)
    shortlist = strategy.rank(ITEM_INDEX, posterior, candidates, rng)
    picks = strategy.select(ITEM_INDEX, posterior, shortlist, candidates, rng)
    assert Column("labels", "tag", label) not in ITEM_INDEX.basis.column_indices
    assert np.isin(picks, rows).sum() >= 5
    np.testing.assert_allclose(
        strategy.score_items(ITEM_INDEX, posterior, ITEM_INDEX.items.take(picks)),
        strategy.score_index(ITEM_INDEX, posterior)[picks],
        atol=1e-3,
    )


def test_filter_and_links_teach_a_rare_label():
    search = Search(tags={"labels": [RARE_LABEL]})
    filtered = Choice(ITEM_INDEX.take(RARE_ROWS[:3]), (0, 1, 0), ITEM_INDEX.basis, search=search)
    links = [Choice(ITEM_INDEX.take([row]), (1,), ITEM_INDEX.basis) for row in RARE_ROWS[:5]]
    assert get_preferred_labels([filtered]) == get_preferred_labels(links) == [RARE_LABEL]


def test_skips_and_a_new_session_end_the_preference():
    clicks, skips = make_choices(RARE_ROWS[:5]), make_choices(RARE_ROWS[5:9], is_clicked=False)
    assert get_preferred_labels(clicks) == [RARE_LABEL]
    assert not get_preferred_labels(clicks + skips)
    assert not get_preferred_labels([*clicks[:-1], replace(clicks[-1], ends_session=True)])


def test_repeated_clicks_on_one_item_teach_no_label():
    assert not get_preferred_labels(make_choices([RARE_ROWS[0]] * 8))


def test_random_clicks_rarely_teach_a_label():
    rng = np.random.default_rng(0)
    histories = (make_choices(rng.choice(len(ITEM_INDEX), 15), seed) for seed in range(20))
    assert sum(bool(get_preferred_labels(choices)) for choices in histories) <= 3
