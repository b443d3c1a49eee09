import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from recommender.engine.ranking.promotions import Promotions, apply_promotions

ALL_ELIGIBLE = np.ones(50, dtype=bool)
ROWS = st.integers(0, 49)


def test_boost_divides_the_position():
    rows, promoted_rows = apply_promotions(
        np.arange(50), Promotions(boosts={39: 10, 0: 10}), ALL_ELIGIBLE
    )
    assert rows[:5].tolist() == [0, 1, 2, 39, 3]
    assert promoted_rows == [39]


def test_pins_with_the_same_position_are_adjacent():
    rows, _ = apply_promotions(np.arange(50), Promotions(pins={30: 1, 20: 1}), ALL_ELIGIBLE)
    assert rows[:4].tolist() == [0, 30, 20, 1]


@given(
    st.lists(ROWS, unique=True),
    st.dictionaries(ROWS, ROWS, max_size=6),
    st.dictionaries(ROWS, st.integers(1, 20), max_size=6),
)
def test_only_promoted_rows_change_relative_order(ranked_rows, pins, boosts):
    eligible_mask = np.arange(50) % 5 > 0
    rows, promoted_rows = apply_promotions(
        np.array(ranked_rows, dtype=np.intp), Promotions(pins, boosts), eligible_mask
    )
    assert sorted(rows) == sorted(ranked_rows)
    assert eligible_mask[promoted_rows].all()
    assert [row for row in rows if row not in promoted_rows] == [
        row for row in ranked_rows if row not in promoted_rows
    ]
