"""The `thesis` strategy, which combines the steps of this package."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice

import numpy as np

from recommender.engine.arrays import Floats, Mask, RowIndices, get_top_k_indices
from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.explanations.cluster_labels import (
    ClusterSummary,
    describe_utilities,
    summarise_clusters,
)
from recommender.engine.explanations.preferences import Leaning
from recommender.engine.features.basis import Basis
from recommender.engine.features.types import Items
from recommender.engine.feedback.choices import Choice
from recommender.engine.statistics.convergence import compute_effective_sample_size, compute_rhat
from recommender.engine.strategies.base import (
    PopulationParameters,
    PosteriorSample,
    SamplingMode,
    VisitorHistory,
)
from recommender.engine.thesis.clustering import Clusters, align_columns
from recommender.engine.thesis.config import ThesisConfig
from recommender.engine.thesis.conflicts import resolve_conflicts
from recommender.engine.thesis.constraints import build_constraint_matrix
from recommender.engine.thesis.metropolis_hastings import sample_chain
from recommender.engine.thesis.preprocessing import get_feature_names, scale_index, scale_items
from recommender.engine.thesis.ranking import (
    complete_slate,
    compute_expected_utility,
    select_with_exploration,
)


@dataclass(frozen=True)
class ThesisEvidence:
    """A visitor's constraints, which of them are active, and a feasible starting point."""

    choices: Sequence[Choice]
    rows: Floats
    active: Mask
    start: Floats
    clusters: Clusters | None
    config: ThesisConfig

    def get_constraint_weights(self) -> list[list[float]]:
        pair_weights = iter(self.active.astype(float).tolist())
        return [list(islice(pair_weights, len(choice.pairs))) for choice in self.choices]

    def sample(self, mode: SamplingMode, rng: np.random.Generator) -> PosteriorSample:
        """Return the visitor's draws, followed by any from a cluster. `mode` has no effect."""
        if self.clusters and not self.choices:
            return PosteriorSample(self.clusters.centroids.astype(np.float32), 0)
        chain = sample_chain(self.rows[self.active], self.start, self.config, rng)
        draws = rng.choice(chain, self.config.ranking_samples, replace=False)
        if self.clusters and len(self.choices) <= self.config.cluster_clicks:
            draws = np.vstack(
                [draws, self.clusters.sample_majority_cluster(chain, len(draws), rng)]
            )
        ess, r_hat = _compute_diagnostics(chain)
        return PosteriorSample(
            draws.astype(np.float32), len(self.choices), ess, r_hat, trace=chain[:, None]
        )


def _compute_diagnostics(chain: Floats) -> tuple[float, float | None]:
    # In a region narrower than the grid step the walk cannot move, so all samples are equal.
    if not np.ptp(chain, axis=0).all():
        return 1.0, None
    return compute_effective_sample_size(chain[:, None]), compute_rhat(chain[:, None])


class Thesis:
    """Ranks by a linear utility whose weights are sampled under hard constraints."""

    name = "thesis"

    def __init__(
        self, population: PopulationParameters | None = None, config: ThesisConfig | None = None
    ) -> None:
        self.config = config or ThesisConfig()
        self._clusters = Clusters.from_json(population) if population else None
        _warm_up_jit()

    @staticmethod
    def get_weight_names(basis: Basis) -> list[str]:
        return get_feature_names(basis)

    def get_weight_features(self, basis: Basis) -> list[str]:
        return get_feature_names(basis)

    def encode_items(self, basis: Basis, items: Items) -> Floats:
        return scale_items(basis, items)

    def get_item_biases(self, items: Items) -> Floats:
        return np.zeros(len(items), dtype=np.float32)

    def fit(
        self, histories: Sequence[VisitorHistory], rng: np.random.Generator
    ) -> PopulationParameters | None:
        informative_histories = [
            history for history in histories if any(choice.pairs for choice in history.choices)
        ]
        features = sorted(
            {
                name
                for history in informative_histories
                for name in get_feature_names(history.item_index.basis)
            }
        )
        if not features:
            return None
        samples = [
            align_columns(
                self._get_visitor_draws(history, rng),
                get_feature_names(history.item_index.basis),
                features,
            )
            for history in informative_histories
        ]
        pooled = np.vstack(samples)
        clusters = Clusters.fit(features, pooled, self.config.clusters, rng)
        ((most_common_index, _),) = Counter(
            history.item_index for history in informative_histories
        ).most_common(1)
        weights = align_columns(
            clusters.centroids, features, get_feature_names(most_common_index.basis)
        )
        fractions_and_utilities = zip(
            clusters.compute_fractions(pooled),
            weights @ scale_index(most_common_index).T,
            strict=True,
        )
        summaries = (
            ClusterSummary(fraction, describe_utilities(most_common_index, utilities), utilities)
            for fraction, utilities in fractions_and_utilities
        )
        return clusters.to_json() | summarise_clusters(most_common_index, summaries)

    def _get_visitor_draws(self, history: VisitorHistory, rng: np.random.Generator) -> Floats:
        posterior = history.posterior
        if posterior is None:
            posterior = self.repair(history.item_index, history.choices).sample(
                SamplingMode.FULL, rng
            )
        return posterior.draws[: self.config.ranking_samples]

    def repair(self, item_index: ItemIndex, choices: Sequence[Choice]) -> ThesisEvidence:
        rows = build_constraint_matrix(item_index.basis, choices)
        active, start = resolve_conflicts(rows, self.config.max_constraints)
        return ThesisEvidence(
            choices, rows, active, start, self._project_clusters(item_index), self.config
        )

    def rank(
        self,
        item_index: ItemIndex,
        posterior: PosteriorSample,
        candidates: CandidateSet,
        rng: np.random.Generator,
    ) -> RowIndices:
        features = scale_index(item_index)
        shortlist = candidates.build_shortlist(compute_expected_utility(features, posterior.draws))
        if not posterior.choice_count and (clusters := self._project_clusters(item_index)):
            eligible_rows = candidates.eligible_rows
            top_rows = clusters.select_top_items(features[eligible_rows], candidates.slate_size)
            return np.union1d(shortlist, eligible_rows[top_rows])
        return shortlist

    def select(
        self,
        item_index: ItemIndex,
        posterior: PosteriorSample,
        shortlist: RowIndices,
        candidates: CandidateSet,
        rng: np.random.Generator,
    ) -> RowIndices:
        """Select a slate. Its random items come from all candidates, not only the shortlist."""
        features = scale_index(item_index)[shortlist]
        ranked_rows = shortlist[
            get_top_k_indices(compute_expected_utility(features, posterior.draws), len(shortlist))
        ]
        if not posterior.choice_count and (clusters := self._project_clusters(item_index)):
            return complete_slate(
                shortlist[clusters.select_top_items(features, candidates.slate_size)],
                ranked_rows,
                candidates,
            )
        return select_with_exploration(ranked_rows, candidates, self.config.random_share, rng)

    def score_items(
        self, item_index: ItemIndex, posterior: PosteriorSample, items: Items
    ) -> Floats:
        return compute_expected_utility(scale_items(item_index.basis, items), posterior.draws)

    def score_index(self, item_index: ItemIndex, posterior: PosteriorSample) -> Floats:
        return compute_expected_utility(scale_index(item_index), posterior.draws)

    def infer_preferences(
        self, item_index: ItemIndex, posterior: PosteriorSample, choices: Sequence[Choice]
    ) -> list[Leaning]:
        return []

    def predict_click_probabilities(
        self, item_index: ItemIndex, posterior: PosteriorSample, items: Items
    ) -> None:
        """Return None: the model has no choice noise, so it defines no click probabilities."""

    def _project_clusters(self, item_index: ItemIndex) -> Clusters | None:
        return (
            self._clusters.project(get_feature_names(item_index.basis)) if self._clusters else None
        )


@cache
def _warm_up_jit() -> None:
    """Import the libraries and compile the walk, so that no request pays for it."""
    rows, rng = np.eye(2), np.random.default_rng(0)
    _, start = resolve_conflicts(rows, len(rows))
    chain = sample_chain(rows, start, ThesisConfig(samples=50), rng)
    Clusters.fit(["a", "b"], chain, 1, rng)
