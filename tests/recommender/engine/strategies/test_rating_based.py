from functools import cache

import numpy as np
import pytest

from hotels.demo import generate_hotel_rows
from recommender.engine.collaborative.cooccurrence import MIN_VISITORS, find_co_viewed_items
from recommender.engine.feedback.choices import EventStrength
from recommender.engine.feedback.ratings import ItemRating, derive_ratings
from recommender.engine.strategies.base import SamplingMode, VisitorHistory
from recommender.engine.strategies.registry import STRATEGIES
from tests.support.factories import build_choice, build_item_index

ITEM_INDEX = build_item_index(generate_hotel_rows(1, 60))
COLLABORATIVE = ["user_knn", "item_knn", "factors"]
RNG = np.random.default_rng(0)


def generate_segment_choices(segment, seed, count=8):
    """Generate choices of segment 0, which likes rows 0 to 9, or 1, which likes rows 10 to 19."""
    rng, choices = np.random.default_rng(seed), []
    for _ in range(count):
        segment_row, other_segment_row = rng.choice(10, 2) + np.array([segment, 1 - segment]) * 10
        rows = rng.permutation(
            [segment_row, other_segment_row, *rng.choice(range(20, 60), 3, replace=False)]
        )
        choices.append(build_choice(ITEM_INDEX, rows, (rows == segment_row).astype(int)))
    return choices


@cache
def fit_population(name):
    histories = [
        VisitorHistory(ITEM_INDEX, generate_segment_choices(seed % 2, seed)) for seed in range(80)
    ]
    return STRATEGIES[name]().fit(histories, np.random.default_rng(0))


def sample_posterior(strategy, choices):
    return strategy.repair(ITEM_INDEX, choices).sample(
        SamplingMode.APPROXIMATE, np.random.default_rng(0)
    )


def make_link_choices(*rows):
    return [build_choice(ITEM_INDEX, [row], [EventStrength.CLICK]) for row in rows]


@pytest.mark.parametrize("name", [*COLLABORATIVE, "hybrid"])
@pytest.mark.parametrize("segment", [0, 1])
def test_one_click_lifts_segment_items_with_attribution(name, segment):
    strategy, first_row = STRATEGIES[name](fit_population(name)), 10 * segment
    posterior = sample_posterior(strategy, make_link_choices(first_row))
    scores = strategy.score_index(ITEM_INDEX, posterior)[:20].reshape(2, 10)
    assert scores[segment, 1:].mean() > scores[1 - segment].mean()
    assert strategy.get_fallback(ITEM_INDEX, posterior) is None
    assert str(first_row) in strategy.get_source_items(
        ITEM_INDEX, posterior, range(first_row + 1, first_row + 10)
    )
    assert strategy.get_source_items(ITEM_INDEX, posterior, [first_row]) == [None]


@pytest.mark.parametrize("name", COLLABORATIVE)
def test_model_learns_from_link_only_histories(name):
    rng = np.random.default_rng(0)
    histories = [
        make_link_choices(*(seed % 2 * 10 + rng.choice(10, 7, replace=False))) for seed in range(60)
    ]
    strategy = STRATEGIES[name](
        STRATEGIES[name]().fit([VisitorHistory(ITEM_INDEX, choices) for choices in histories], rng)
    )
    scores = strategy.score_index(
        ITEM_INDEX, sample_posterior(strategy, make_link_choices(10, 11, 12))
    )
    assert scores[13:20].mean() > scores[:10].mean()


@pytest.mark.parametrize("name", COLLABORATIVE)
def test_fallback_reports_cause_and_matches_fallback_scores(name):
    cold, warm = STRATEGIES[name](), STRATEGIES[name](fit_population(name))
    assert cold.get_fallback(ITEM_INDEX, sample_posterior(cold, [])) == ("popular", "nothing_liked")
    posterior = sample_posterior(cold, make_link_choices(3))
    assert cold.get_fallback(ITEM_INDEX, posterior) == ("profile", "no_model")
    assert (
        cold.score_index(ITEM_INDEX, posterior)
        == STRATEGIES["profile"]().score_index(ITEM_INDEX, posterior)
    ).all()
    larger_index = build_item_index(generate_hotel_rows(1, 61))
    unknown_item_posterior = warm.repair(
        larger_index, [build_choice(larger_index, [60], [1])]
    ).sample(SamplingMode.APPROXIMATE, RNG)
    assert warm.get_fallback(larger_index, unknown_item_posterior) == ("profile", "no_overlap")


def test_hybrid_equals_taste_when_classes_give_no_gain():
    def generate_random_choices(rng):
        return [
            build_choice(ITEM_INDEX, rng.permutation(60)[:4], rng.permutation([1, 0, 0, 0]))
            for _ in "abcd"
        ]

    histories = [
        VisitorHistory(ITEM_INDEX, generate_random_choices(np.random.default_rng(seed)))
        for seed in range(40)
    ]
    scores = []
    for strategy_class in STRATEGIES["taste"], STRATEGIES["hybrid"]:
        strategy = strategy_class(strategy_class().fit(histories, np.random.default_rng(0)))
        scores.append(
            strategy.score_index(
                ITEM_INDEX, posterior := sample_posterior(strategy, make_link_choices(3))
            ).tolist()
        )
    assert scores[0] == scores[1]
    assert strategy.get_fallback(ITEM_INDEX, posterior) == ("taste", "no_gain")


def test_hybrid_uses_only_taste_from_format_1_population():
    taste, factors = fit_population("hybrid")["taste"], fit_population("factors")["crowd"]
    format_1_population = {
        "format": 1,
        "taste": taste,
        "weight": 4.0,
        "sharpness": 0.7,
        "crowd": factors,
    }
    hybrid, taste_strategy = STRATEGIES["hybrid"](format_1_population), STRATEGIES["taste"](taste)
    posterior, shown = sample_posterior(hybrid, make_link_choices(3)), ITEM_INDEX.take(range(7))
    assert hybrid.predict_click_probabilities(ITEM_INDEX, posterior, shown) == pytest.approx(
        taste_strategy.predict_click_probabilities(ITEM_INDEX, posterior, shown)
    )
    assert hybrid.get_fallback(ITEM_INDEX, posterior) == ("taste", "no_model")


MATRIX_KEYS = {"indices", "values", "shape"}


@pytest.mark.parametrize(
    ("name", "predictor_keys"),
    [
        ("user_knn", MATRIX_KEYS),
        ("item_knn", {"means", "links"}),
        ("factors", {"numbers", "items"}),
    ],
)
def test_collaborative_json_keys_are_stable(name, predictor_keys):
    population = fit_population(name)
    assert population.keys() - {"personal"} == {"format", "lifts", "crowd"}
    assert (population["format"], "personal" in population) == (1, name == "user_knn")
    assert population["crowd"].keys() == {"keys", "predictor"}
    assert population["crowd"]["predictor"].keys() == predictor_keys


def test_hybrid_json_keys_are_stable():
    population = fit_population("hybrid")
    admin_keys = {"clusters", "favourites", "held_out"} & population["taste"].keys()
    assert population.keys() == {"format", "taste", "weight", "sharpness", "groups", *admin_keys}
    assert population["format"] == 2
    assert population["groups"].keys() == {"keys", "predictor"}
    assert population["groups"]["predictor"].keys() == {"shares", "chances"}


@pytest.mark.parametrize("name", [*COLLABORATIVE, "case", "profile", "hybrid"])
def test_unknown_population_format_is_rejected(name):
    with pytest.raises(ValueError, match="format 99"):
        STRATEGIES[name](fit_population(name) | {"format": 99})


def test_explicit_rating_overrides_dismissal_which_overrides_other_events():
    choices = [
        build_choice(
            ITEM_INDEX,
            [0, 1, 2, 3],
            [EventStrength.DISMISS, EventStrength.SAVE, EventStrength.BOOKING, 0],
        ),
        build_choice(
            ITEM_INDEX, [0, 1, 2], [EventStrength.CLICK, 0, EventStrength.DISMISS], ratings={"2": 4}
        ),
    ]
    expected = {
        ItemRating("0", 0),
        ItemRating("1", 8),
        ItemRating("2", 4, True),
        ItemRating("3", 3),
    }
    assert set(derive_ratings(choices)) == expected


def test_cooccurrence_requires_minimum_distinct_visitors():
    too_few_visitors = [["a", "b", "b", "b"]] * (MIN_VISITORS - 1)
    assert find_co_viewed_items(too_few_visitors) == find_co_viewed_items([]) == {}
    assert find_co_viewed_items([*too_few_visitors, ["a", "b", "c"]]) == {"a": ["b"], "b": ["a"]}


def test_cooccurrence_discounts_popular_items():
    visitors = [["a", "b", "famous"]] * 6 + [["a", "famous"]] + [["famous"]] * 50
    assert find_co_viewed_items(visitors)["a"] == ["b", "famous"]


def test_repeated_clicks_increase_implicit_rating():
    values = [
        derive_ratings([build_choice(ITEM_INDEX, [0], [1])] * click_count)[0].value
        for click_count in (1, 2, 9)
    ]
    assert values == [7, 9, 10]
