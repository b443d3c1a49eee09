"""Scenarios for `taste`: drift, transfer between cities and a null model. See `figures`."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from hotels.demo import generate_hotel_rows
from hotels.features import FEATURES, build_feature_row
from recommender.engine.arrays import Floats, RowIndices
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.types import Items
from recommender.engine.taste.strategy import TasteStrategy
from recommender.evaluation.choice_log import LoggedSlate
from recommender.evaluation.metrics import Estimate
from recommender.evaluation.null_model import ITEM_BIAS_STD, generate_null_log
from recommender.evaluation.replay import replay_log
from recommender.evaluation.sessions import StrategyRecommender, run_session
from recommender.evaluation.simulator import WARM_UP_KINDS, Simulator, UserSeed
from recommender.evaluation.user_models import ItemFeatures

CITY_SIZE, CITY_COUNT, CITIES_PER_REGION = 20, 150, 30
CLICKS = 10


def measure_scenarios(simulator: Simulator, berlin: Items) -> Iterator[list[str]]:
    """Yield each scenario's label, the score of `taste`, and its baseline."""
    user_seeds = [
        UserSeed(simulator.seed, WARM_UP_KINDS[n % 4], n) for n in range(2 * simulator.user_count)
    ]

    def compare_with_cold_start(job: partial[tuple[float, float]]) -> list[str]:
        learned, cold_start = np.array(simulator.workers.map(job, user_seeds)).T
        return [
            str(Estimate.from_values(learned)),
            f"{Estimate.from_values(cold_start)} for a newcomer",
        ]

    drift = simulator.simulate(TasteStrategy, "drift").summary
    yield [
        "`drift`: `top200` in rounds 16 to 20, for the new taste",
        str(drift["last5"]),
        "4 by chance",
    ]
    cities = ItemFeatures(simulator.item_index), ItemFeatures(ItemIndex(FEATURES, berlin, "berlin"))
    yield [
        "After 10 clicks in Paris: the first slate in Berlin, in the best 80 of 2,000",
        *compare_with_cold_start(partial(_move_city, *cities)),
    ]
    hotels = generate_hotel_rows(simulator.seed, CITY_COUNT * CITY_SIZE)
    all_items = Items.from_rows(
        FEATURES, (build_feature_row(*keyed_hotel) for keyed_hotel in enumerate(hotels))
    )
    region = ItemFeatures(
        ItemIndex(FEATURES, all_items.take(range(CITIES_PER_REGION * CITY_SIZE)), "region")
    )
    small_cities = [
        ItemIndex(
            FEATURES,
            region.item_index.items.take(_get_city_rows(city)),
            str(city),
            region.item_index.items,
        )
        for city in range(CITIES_PER_REGION)
    ]
    yield [
        "Towns of 20, after one click in each of 10: the next town's best hotel comes first",
        *compare_with_cold_start(partial(_visit_small_cities, region, small_cities)),
    ]
    yield [
        "The same, then the first slate of their region, in the best 24 of 600",
        *compare_with_cold_start(
            partial(_visit_small_cities, region, small_cities, to_region=True)
        ),
    ]
    yield ["Clicks that follow only position and appeal: log loss", *_measure_null_model(simulator)]


def _get_first_slate(
    item_index: ItemIndex,
    previous_recommender: StrategyRecommender | None,
    rng: np.random.Generator,
) -> RowIndices:
    recommender = StrategyRecommender(TasteStrategy(), item_index, rng)
    recommender.choices = previous_recommender.choices if previous_recommender else []
    return recommender.get_slate()


def _move_city(
    first: ItemFeatures, second: ItemFeatures, user_seed: UserSeed
) -> tuple[float, float]:
    user, user_rng, rng = user_seed.create_user(first)
    run_session(
        user,
        recommender := StrategyRecommender(TasteStrategy(), first.item_index, rng),
        user_rng,
        CLICKS,
    )
    ranks = user_seed.create_user(second)[0].ranks
    learned, cold_start = (
        ranks[_get_first_slate(second.item_index, source, rng)] < 80
        for source in (recommender, None)
    )
    return 100 * learned.mean(), 100 * cold_start.mean()


def _get_city_rows(city: int) -> range:
    return range(city * CITY_SIZE, (city + 1) * CITY_SIZE)


def _visit_small_cities(
    region: ItemFeatures,
    small_cities: Sequence[ItemIndex],
    user_seed: UserSeed,
    to_region: bool = False,
) -> tuple[float, float]:
    user, user_rng, rng = user_seed.create_user(region)
    *visited, last = rng.permutation(len(small_cities))[: CLICKS + 1].tolist()
    choices = []
    for city in visited:
        recommender = StrategyRecommender(TasteStrategy(), small_cities[city], rng)
        recommender.choices = choices
        slate = recommender.get_slate()
        recommender.record_clicks(slate, user.sample_clicks(slate + city * CITY_SIZE, user_rng))
    if to_region:
        hits = [
            user.ranks[_get_first_slate(region.item_index, source, rng)] < 24
            for source in (recommender, None)
        ]
    else:
        best = user.ranks[_get_city_rows(last)].argmin()
        hits = [
            _get_first_slate(small_cities[last], source, rng)[:1] == best
            for source in (recommender, None)
        ]
    return 100 * hits[0].mean(), 100 * hits[1].mean()


def _measure_null_model(simulator: Simulator) -> list[str]:
    item_index = ItemIndex(FEATURES, simulator.item_index.items.take(range(200)))
    log, _ = generate_null_log(item_index, 600, 10, np.random.default_rng(simulator.seed))

    def build_arrays(slates: Sequence[LoggedSlate]) -> tuple[RowIndices, Floats]:
        shown = [[item_index.row_by_key[key] for key in slate.shown.keys] for slate in slates]
        return np.array(shown), np.array([slate.clicked for slate in slates])

    def compute_loss(effects: Floats, shown: RowIndices, clicked: Floats) -> tuple[float, Floats]:
        log_probabilities = log_softmax(effects[:7] + effects[7:][shown], axis=1)
        errors = np.exp(log_probabilities) - clicked
        by_item = np.bincount(shown.ravel(), errors.ravel(), len(item_index))
        return -(log_probabilities * clicked).sum(), np.r_[errors.sum(axis=0), by_item]

    training_set = build_arrays([source for source in log.slates if int(source.visitor) % 2 == 0])
    test_set = build_arrays(
        [source for source in log.slates if int(source.visitor) % 2 and source.slate != "0"]
    )
    ridge = np.r_[np.zeros(7), np.full(len(item_index), ITEM_BIAS_STD**-2)]

    def compute_penalised_loss(effects: Floats) -> tuple[float, Floats]:
        value, gradient = compute_loss(effects, *training_set)
        return value + ridge @ effects**2 / 2, gradient + ridge * effects

    effects = minimize(compute_penalised_loss, np.zeros(len(ridge)), jac=True, method="L-BFGS-B").x
    pooled_loss = compute_loss(effects, *test_set)[0] / len(test_set[0])
    return [
        f"{replay_log(log, TasteStrategy).log_loss:.3f}",
        f"{pooled_loss:.3f} for a pooled logit that is told the true spread of appeal",
    ]
