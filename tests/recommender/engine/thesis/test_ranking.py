import numpy as np
import pytest

from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.thesis.ranking import compute_expected_utility, select_with_exploration


def test_expected_utility_reproduces_table_1():
    items = np.array([[0.3, 0.7, 0.5], [0.1, 0.8, 0.2], [0.7, 0.2, 0.5]])
    draws = np.array([[-0.3, 0.7, 0.4], [0.5, 0.8, -0.7]])
    utilities = compute_expected_utility(items, draws, np.array([0.7, 0.3]))
    assert utilities == pytest.approx([0.528, 0.592, 0.139])


def test_slate_has_top_five_and_two_random_unseen_items():
    candidates, rng = (
        CandidateSet(np.ones(30, dtype=bool), np.arange(30) >= 10),
        np.random.default_rng(0),
    )
    slates = np.array(
        [select_with_exploration(np.arange(12), candidates, 2 / 7, rng) for _ in range(150)]
    )
    assert (slates[:, :5] == np.arange(5)).all()
    assert set(slates[:, 5:].flat) == set(range(10, 30))
