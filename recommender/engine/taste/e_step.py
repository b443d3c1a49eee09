"""The E step: many visitors' comparisons as padded arrays, filtered under a population."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from recommender.engine.arrays import Floats, Mask, RowIndices
from recommender.engine.features.encoders import Column
from recommender.engine.feedback.choices import Choice, derive_preferences
from recommender.engine.strategies.base import VisitorHistory
from recommender.engine.taste.biases import LOG_POSITIONS, ClickBiases
from recommender.engine.taste.filtering import update_covariance
from recommender.engine.taste.likelihood import Comparison, iter_slate_comparisons
from recommender.engine.taste.prior import Prior, build_archetype_prior

MAX_COMPARISONS = 24
"""For each visitor, which bounds the influence of a very active one."""
MAX_COLUMNS = 200
PRIORITY_KINDS = "tag", "square"
"""Above `MAX_COLUMNS`, slopes come first, then the most frequent columns, then these kinds."""
BATCH_SIZE = 12
BUCKET_WIDTH = 8
"""Comparisons share a bucket if their alternative counts round up to the same multiple of this."""
PADDING_LOGIT = -1000.0


class VisitorComparisons(NamedTuple):
    """One visitor's newest within-slate comparisons."""

    history: VisitorHistory
    comparisons: Sequence[tuple[Comparison, Choice]]
    """Each with the choice that it came from."""

    @classmethod
    def from_history(cls, history: VisitorHistory, click_biases: ClickBiases) -> Self:
        """Extract the comparisons, truncating every slate at a fixed length.

        Truncating below the click would bias the estimates in favour of low positions.
        """
        item_index, basis = history.item_index, history.item_index.basis
        # A fixed reference: the mean of the clusters being fitted would be unidentified.
        prior_mean = item_index.base_index.get_derived(
            "archetype_mean",
            lambda: build_archetype_prior(basis.columns, basis.numeric_encoders).mean,
        )
        comparisons: list[tuple[Comparison, Choice]] = []
        for choice in reversed(history.choices):
            if len(comparisons) >= MAX_COMPARISONS:
                break
            design_matrix = basis.encode_from(choice.basis, choice.shown_items)
            preferences = derive_preferences(choice.strengths[: len(LOG_POSITIONS)])
            comparisons[:0] = [
                (comparison, choice)
                for comparison in iter_slate_comparisons(
                    choice, preferences, design_matrix, click_biases, prior_mean
                )
            ]
        return cls(history, comparisons[-MAX_COMPARISONS:])

    @property
    def shape(self) -> tuple[int, int]:
        """The maximum number of alternatives in a comparison, and the number of comparisons."""
        width = max(comparison.alternative_count for comparison, _ in self.comparisons)
        return width, len(self.comparisons)


class Bucket(NamedTuple):
    """Some visitors' comparisons at one step, padded only to the widest of them."""

    step: int
    batch_rows: RowIndices
    feature_differences: Floats


class Batch(NamedTuple):
    """Arrays indexed by step, visitor, and alternative or option. The winner is option 0."""

    visitor_indices: RowIndices
    buckets: list[Bucket]
    padding: Floats
    served_mask: Mask
    """True for a served slate, whose position and item biases are being fitted."""
    fixed_offsets: Floats
    """The offsets of a comparison in a caller's list."""
    lapse_rates: Floats
    """1 where a visitor has no more comparisons."""
    positions: RowIndices
    key_indices: RowIndices
    exposure_weights: Floats
    """1 / k at a visitor's k-th exposure to an item, so that no one visitor sets an item's bias.

    It must not depend on later exposures: they result from clicks, and would bias the estimate.
    """


@dataclass
class SufficientStatistics:
    """The result of an E step: values by visitor, then sums by cluster, position and item."""

    log_evidence: Floats
    memberships: Floats
    means: Floats
    """Each visitor's posterior mean under each cluster."""
    covariance_sums: Floats
    position_gradients: Floats
    position_curvatures: Floats
    item_gradients: Floats
    item_curvatures: Floats


class TrainingSet:
    """Visitors' comparisons over one set of columns, in batches."""

    def __init__(self, visitors: Sequence[VisitorComparisons]) -> None:
        bases = [visitor.history.item_index.basis for visitor in visitors]
        counts = Counter(column for basis in bases for column in basis.columns)
        columns = sorted(
            counts,
            key=lambda column: (
                column.kind != "slope",
                -counts[column],
                column.kind not in PRIORITY_KINDS,
            ),
        )
        # Items without features still have biases. A dummy column keeps the array shapes valid.
        self.columns = columns[:MAX_COLUMNS] or [Column("", "bump")]
        encoders = {encoder.name: encoder for basis in bases for encoder in basis.numeric_encoders}
        self.encoders = list(encoders.values())
        self._column_indices = {column: index for index, column in enumerate(self.columns)}
        self._key_indices: dict[str, int] = {}
        self.visitor_count = len(visitors)
        # Sorting by shape minimises padding.
        order = np.array(sorted(range(len(visitors)), key=lambda index: visitors[index].shape))
        self.batches = [
            self._build_batch(indices, [visitors[index] for index in indices.tolist()])
            for indices in np.split(order, range(BATCH_SIZE, len(visitors), BATCH_SIZE))
        ]
        self.comparison_count = sum(len(visitor.comparisons) for visitor in visitors)
        alternative_count = sum(np.count_nonzero(batch.padding == 0) for batch in self.batches)
        buckets = (bucket for batch in self.batches for bucket in batch.buckets)
        blocks = (np.concatenate(bucket.feature_differences) for bucket in buckets)
        scatter = sum((block.T @ block for block in blocks), np.zeros(()))
        self.item_covariance: Floats = scatter / alternative_count / 2
        """The covariance of the items within a slate."""
        self.keys = list(self._key_indices)

    def _build_batch(
        self, visitor_indices: RowIndices, visitors: Sequence[VisitorComparisons]
    ) -> Batch:
        width, step_count = np.max([visitor.shape for visitor in visitors], axis=0)
        shape = step_count, len(visitors)
        differences = np.zeros((*shape, width, len(self.columns)), dtype=np.float32)
        batch = Batch(
            visitor_indices,
            buckets=[],
            padding=np.full((*shape, width), PADDING_LOGIT),
            served_mask=np.ones((*shape, 1), dtype=bool),
            fixed_offsets=np.zeros((*shape, width)),
            lapse_rates=np.ones(shape),
            positions=np.zeros((*shape, width + 1), dtype=np.intp),
            key_indices=np.zeros((*shape, width + 1), dtype=np.intp),
            exposure_weights=np.zeros((*shape, width + 1)),
        )
        key_indices, column_indices = self._key_indices, self._column_indices
        for batch_row, (history, comparisons) in enumerate(visitors):
            columns = history.item_index.basis.columns
            sources = [index for index, column in enumerate(columns) if column in column_indices]
            targets = [column_indices[columns[index]] for index in sources]
            exposure_counts: Counter[str] = Counter()
            for step, (comparison, choice) in enumerate(comparisons):
                keys = [choice.shown_items.keys[row] for row in comparison.rows]
                exposure_counts.update(keys)
                alternatives = step, batch_row, slice(comparison.alternative_count)
                differences[alternatives][:, targets] = comparison.feature_differences[:, sources]
                batch.padding[alternatives] = 0
                if choice.candidates:
                    batch.served_mask[step, batch_row] = False
                    batch.fixed_offsets[alternatives] = comparison.offsets
                batch.lapse_rates[step, batch_row] = comparison.lapse_rate
                options = step, batch_row, slice(len(keys))
                batch.positions[options] = comparison.rows
                batch.key_indices[options] = [
                    key_indices.setdefault(key, len(key_indices)) for key in keys
                ]
                batch.exposure_weights[options] = [1 / exposure_counts[key] for key in keys]
        for step, widths in enumerate((batch.padding == 0).sum(axis=-1)):
            bucket_ids = -(-widths // BUCKET_WIDTH)
            for bucket_id in np.unique(bucket_ids[bucket_ids > 0]):
                rows = np.flatnonzero(bucket_ids == bucket_id)
                batch.buckets.append(
                    Bucket(step, rows, differences[step, rows, : widths[rows].max()])
                )
        return batch

    def run_e_step(self, prior: Prior, click_biases: ClickBiases) -> SufficientStatistics:
        """Filter every visitor's comparisons under every component of `prior`."""
        cluster_count, dimension = prior.means.shape
        statistics = SufficientStatistics(
            np.zeros(self.visitor_count),
            np.zeros((self.visitor_count, cluster_count)),
            np.zeros((self.visitor_count, cluster_count, dimension), dtype=np.float32),
            np.zeros((cluster_count, dimension, dimension)),
            np.zeros(len(LOG_POSITIONS)),
            np.zeros((len(LOG_POSITIONS), len(LOG_POSITIONS))),
            np.zeros(len(self.keys)),
            np.zeros(len(self.keys)),
        )
        item_biases = click_biases.get_item_biases(self.keys)
        for batch in self.batches:
            biases = click_biases.position_biases[batch.positions] + item_biases[batch.key_indices]
            _accumulate_batch(batch, prior, biases, statistics)
        return statistics

    def get_log_loss(self, statistics: SufficientStatistics) -> float:
        """Return the mean log loss of a comparison."""
        return -float(statistics.log_evidence.sum()) / self.comparison_count


def _accumulate_batch(
    batch: Batch, prior: Prior, biases: Floats, statistics: SufficientStatistics
) -> None:
    """Add one batch to `statistics`. `biases` holds each option's position and item bias."""
    offsets = np.where(batch.served_mask, biases[..., 1:] - biases[..., :1], batch.fixed_offsets)
    offsets += batch.padding
    lapse_probabilities = batch.lapse_rates / (1 + (batch.padding == 0).sum(axis=-1))

    visitor_count = len(batch.visitor_indices)
    means = np.tile(prior.means, (visitor_count, 1, 1))
    covariances = np.tile(prior.covariances, (visitor_count, 1, 1, 1))
    log_evidence = np.tile(np.log(prior.mixture_weights), (visitor_count, 1))
    derivatives = []
    for step, rows, differences in batch.buckets:
        index = step, rows, None
        means[rows], covariances[rows], log_probability, gradient, curvature = update_covariance(
            means[rows],
            covariances[rows],
            differences[:, None],
            offsets[index][..., : differences.shape[1]],
            1 - batch.lapse_rates[index],
            lapse_probabilities[index],
        )
        log_evidence[rows] += log_probability
        derivatives.append((gradient, curvature))
    memberships = softmax(log_evidence, axis=1)
    statistics.log_evidence[batch.visitor_indices] = np.logaddexp.reduce(log_evidence, axis=1)
    statistics.memberships[batch.visitor_indices] = memberships
    statistics.means[batch.visitor_indices] = means
    statistics.covariance_sums += np.einsum(
        "vk,vkij->kij", memberships.astype(np.float32), covariances
    )

    gradients, curvatures = np.zeros(offsets.shape), np.zeros((*offsets.shape, offsets.shape[-1]))
    for (step, rows, differences), (gradient, curvature) in zip(
        batch.buckets, derivatives, strict=True
    ):
        unpadded, weights = slice(differences.shape[1]), memberships[rows]
        gradients[step, rows, unpadded] = np.einsum("vk,vki->vi", weights, gradient)
        curvatures[step, rows, unpadded, unpadded] = np.einsum("vk,vkij->vij", weights, curvature)
    gradients *= batch.served_mask
    curvatures *= batch.served_mask[..., None]
    # Chain rule from offsets to biases: an offset is an alternative's bias minus the winner's.
    jacobian = np.insert(np.eye(offsets.shape[-1]), 0, -1, axis=1)
    gradients, curvatures = gradients @ jacobian, jacobian.T @ curvatures @ jacobian
    np.add.at(statistics.position_gradients, batch.positions, gradients)
    position_pairs = batch.positions[..., :, None], batch.positions[..., None, :]
    np.add.at(statistics.position_curvatures, position_pairs, curvatures)
    np.add.at(statistics.item_gradients, batch.key_indices, batch.exposure_weights * gradients)
    diagonals = np.diagonal(curvatures, axis1=-2, axis2=-1)
    np.add.at(statistics.item_curvatures, batch.key_indices, batch.exposure_weights * diagonals)
