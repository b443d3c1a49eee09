import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from recommender.engine.ranking.interleaving import interleave_rankings

RANKINGS = st.lists(st.integers(0, 12), unique=True, max_size=8)


@given(RANKINGS, RANKINGS, st.integers(1, 8), st.integers(0, 99))
def test_each_team_drafts_its_ranking_in_order(ranking_a, ranking_b, size, seed):
    rows, teams = interleave_rankings(ranking_a, ranking_b, size, np.random.default_rng(seed))
    assert len(set(rows)) == len(rows) == len(teams) == min(size, len({*ranking_a, *ranking_b}))
    assert abs(teams.count("A") - teams.count("B")) <= 1
    for position, (row, team) in enumerate(zip(rows, teams, strict=True)):
        if team != "-":
            ranking = ranking_a if team == "A" else ranking_b
            assert row == next(item for item in ranking if item not in rows[:position])


def test_no_position_favours_a_team():
    rng = np.random.default_rng(0)
    drafts = [interleave_rankings(range(7), range(3, 10), 7, rng)[1] for _ in range(2000)]
    fractions = (np.array([list(teams) for teams in drafts]) == "A").mean(axis=0)
    assert np.abs(fractions - 0.5).max() < 0.04
