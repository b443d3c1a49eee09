from hotels.demo import generate_hotel_rows
from recommender.engine.feedback.choices import get_recent_choices
from tests.support.factories import build_choice, build_item_index

ITEM_INDEX = build_item_index(generate_hotel_rows(3, 30))


def test_clicked_items_are_preferred_only_to_unclicked_items():
    assert build_choice(ITEM_INDEX, range(4), [1, 0, 1, 0]).pairs == [
        (0, 1),
        (0, 3),
        (2, 1),
        (2, 3),
    ]


def test_booked_item_is_preferred_to_clicked_item():
    assert build_choice(ITEM_INDEX, range(3), [1, 4, 0]).pairs == [(0, 2), (1, 0), (1, 2)]


def test_items_below_the_examination_depth_are_not_compared():
    choice = build_choice(ITEM_INDEX, range(20), [0, 1] + [0] * 18)
    assert [loser for _, loser in choice.pairs] == [0, 2, 3, 4, 5, 6, 7]


def test_window_holds_the_newest_choices_and_rarely_moves():
    choices = [build_choice(ITEM_INDEX, range(2), [1, 0]) for _ in range(500)]
    windows = [get_recent_choices(choices[:end]) for end in range(48, 501)]
    assert windows[-1][-1] is choices[-1]
    assert all(32 < len(window) <= 48 for window in windows)
    assert len({window[0] for window in windows}) < len(windows) / 4
