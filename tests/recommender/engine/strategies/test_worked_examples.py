"""Worked examples with six films and four viewers."""

import numpy as np
import pytest

from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.collaborative.als import AlsModel, solve_least_squares
from recommender.engine.collaborative.knn import AS_TAUGHT, ItemKnnModel, UserKnnModel
from recommender.engine.collaborative.matrix import RatingMatrix
from recommender.engine.features.types import Items, Tags
from recommender.engine.feedback.choices import Choice
from recommender.engine.feedback.ratings import get_rating_strength
from recommender.engine.ranking.similarity import get_item_vectors
from recommender.engine.strategies.base import SamplingMode
from recommender.engine.strategies.content import CaseStrategy, ProfileStrategy, compute_profile

KNIGHT, DIE_HARD, OCTOBER, LOVE, BRIDGET, WEDDINGS = range(6)
ALICE, BOB, CAROL, DAVE = range(4)
_ = np.nan
STARS = np.array([[_, 5, 5, _, 1, 0], [0, 0, _, 5, 5, _], [1, _, 0, 4, _, 5], [4, _, 5, 0, _, 1]])
RATINGS = RatingMatrix(*np.nonzero(~np.isnan(STARS)), STARS[~np.isnan(STARS)], STARS.shape)
FILM_ATTRIBUTES = {
    "director": ["Nolan", "McTiernan", "McTiernan", "Curtis", "Maguire", "Newell"],
    "lead": ["Bale", "Willis", "Connery", "Grant", "Zellweger", "Grant"],
    "genre": ["action"] * 3 + ["romance"] * 3,
    "decade": ["00s", "80s", "90s", "00s", "00s", "90s"],
}
FILMS = ItemIndex(
    [Tags(name) for name in FILM_ATTRIBUTES],
    Items(
        list("012345"),
        {name: [[value] for value in values] for name, values in FILM_ATTRIBUTES.items()},
    ),
)
RNG = np.random.default_rng(0)


def sample_posterior(strategy, viewer):
    choices = [
        Choice(
            FILMS.items.take([film]),
            (get_rating_strength(2 * stars),),
            FILMS.basis,
            ratings={str(film): 2 * stars},
        )
        for film, stars in enumerate(STARS[viewer])
        if not np.isnan(stars)
    ]
    return strategy.repair(FILMS, choices).sample(SamplingMode.APPROXIMATE, RNG)


@pytest.mark.parametrize(
    ("viewer", "film", "source_film"), [(BOB, WEDDINGS, LOVE), (DAVE, DIE_HARD, OCTOBER)]
)
def test_case_selects_unrated_film_with_two_shared_features(viewer, film, source_film):
    case, candidates = (
        CaseStrategy(),
        CandidateSet(np.ones(6, bool), np.zeros(6, bool), slate_size=1),
    )
    posterior = sample_posterior(case, viewer)
    slate = case.select(
        FILMS, posterior, case.rank(FILMS, posterior, candidates, RNG), candidates, RNG
    )
    assert slate.tolist() == [film]
    assert case.score_index(FILMS, posterior)[film] == pytest.approx(2, abs=1e-4)
    assert case.get_source_items(FILMS, posterior, [film]) == [str(source_film)]


def test_profile_is_rating_weighted_mean_and_scores_are_cosines():
    rated, vectors = ~np.isnan(STARS[ALICE]), get_item_vectors(FILMS)
    profile = compute_profile(vectors[rated], STARS[ALICE, rated])
    profile_by_tag = {
        column.label: weight for column, weight in zip(FILMS.basis.columns, profile, strict=True)
    }
    actual = [profile_by_tag["action"], profile_by_tag["romance"], profile_by_tag["Willis"]]
    assert actual == pytest.approx([10 / 11, 1 / 11, 5 / 11], abs=1e-4)
    scores = ProfileStrategy().score_index(FILMS, sample_posterior(ProfileStrategy(), ALICE))
    assert scores == pytest.approx(vectors @ profile / 2 / np.linalg.norm(profile), abs=1e-4)


def test_user_knn_matches_worked_example():
    model = UserKnnModel(RATINGS, AS_TAUGHT)
    weights = model.centred.compute_pearson(RATINGS.to_sparse(model.centred.deviations)).toarray()[
        CAROL
    ]
    assert weights[[ALICE, BOB, DAVE]] == pytest.approx([-1, 1, -0.94], abs=0.005)
    predictions = model.predict(np.array([CAROL, CAROL]), np.array([DIE_HARD, BRIDGET]))
    assert predictions == pytest.approx([0.125, 4.625])


def test_item_knn_matches_worked_example():
    # Die Hard shares two viewers with Bridget Jones alone, at -1. Their means are 2.5 and 3.
    model = ItemKnnModel.fit(RATINGS, RNG, AS_TAUGHT)
    baseline, lifts = model.fold_in(np.array([BRIDGET]), np.array([1.0]))
    assert baseline[DIE_HARD] + lifts[DIE_HARD] == pytest.approx(2.5 - (1 - 3))


def test_least_squares_step_matches_worked_example():
    films = np.array([[0.8, 0.2], [0.9, 0.1], [1, 0], [0, 1], [0.1, 0.9], [0.2, 0.8]])
    bob = solve_least_squares(RATINGS, RATINGS.values, films, np.zeros(2))[BOB]
    assert bob == pytest.approx([-0.8846, 5.2692], abs=1e-4)
    assert films[WEDDINGS] @ bob == pytest.approx(4.03844, abs=1e-4)
    viewers = np.array([[0.9, 0.1], [0, 1], [0.2, 0.8], [0.9, 0.2]])
    october = solve_least_squares(RATINGS.transposed, RATINGS.values, viewers, np.zeros(2))[OCTOBER]
    assert october == pytest.approx([5.7939, -1.4368], abs=1e-4)


def test_factor_distances_match_worked_example():
    factors = [
        [0.7, -0.2, -0.9],
        [1.2, 0.4, -0.7],
        [0.5, 1.2, -0.8],
        [-0.8, 0.2, 1.2],
        [-1.0, -0.3, 0.6],
        [-0.8, -1.2, 0.4],
    ]
    model = AlsModel(0, 1, (0, 5), np.column_stack([np.arange(6), factors]))
    # The lecture rounds the factors as well as the distances.
    assert model.compute_distances(DIE_HARD) == pytest.approx(
        [0.8, 0, 1.1, 2.8, 2.7, 2.8], abs=0.06
    )
