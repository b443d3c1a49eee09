"""Labels for clusters, such as "cheap and central", and the percentiles that support them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from recommender.engine.arrays import Floats, RowIndices, get_top_k_indices
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.types import Number, Place, Tags
from recommender.engine.strategies.base import PopulationParameters

TOP_ITEM_FRACTION = 0.05
MIN_EFFECT_SIZE = 0.2
"""A feature is named if the top items' mean percentile is at least this far from 0.5."""
MIN_VARIANCE_FRACTION = 0.4
"""A tags or location feature is named if it has more than this fraction of a cluster's variance."""
MAX_TRAITS = 3
MIN_QUALIFIER_EFFECT = 0.01

Trait = tuple[float, str]
"""An effect size and a label."""


class ClusterSummary(NamedTuple):
    """A cluster's mixture weight, its label, and its mean utility for each item of an index."""

    mixture_weight: float
    label: str
    utilities: Floats


def summarise_clusters(
    item_index: ItemIndex, clusters: Iterable[ClusterSummary]
) -> PopulationParameters:
    """Return the population summary that the admin shows, largest cluster first."""
    clusters = sorted(clusters, key=lambda cluster: -cluster.mixture_weight)
    labels = get_distinct_labels(item_index, clusters)
    return {
        "clusters": [
            (cluster.mixture_weight, label) for cluster, label in zip(clusters, labels, strict=True)
        ],
        "favourites": [_get_top_percentiles(item_index, cluster.utilities) for cluster in clusters],
    }


def get_distinct_labels(item_index: ItemIndex, clusters: Sequence[ClusterSummary]) -> list[str]:
    """Return the clusters' labels. A shared one gains the feature that sets its cluster apart."""
    percentiles = [_get_top_percentiles(item_index, cluster.utilities) for cluster in clusters]
    labels: list[str] = []
    for cluster, own_percentiles in zip(clusters, percentiles, strict=True):
        group = [percentiles[i] for i, other in enumerate(clusters) if other.label == cluster.label]
        qualifiers = []
        for feature in item_index.features:
            if isinstance(feature, Number) and feature.name in own_percentiles:
                mean = sum(other[feature.name] for other in group) / len(group)
                effect = own_percentiles[feature.name] - mean
                if abs(effect) >= MIN_QUALIFIER_EFFECT:
                    qualifiers.append((abs(effect), _get_feature_label(feature, effect)))
        options = [f"{cluster.label}, leaning {word}" for _, word in sorted(qualifiers)[::-1]]
        options += [cluster.label, f"{cluster.label}, variant {len(labels) + 1}"]
        labels.append(next(option for option in options if option not in labels))
    return labels


def _get_feature_label(feature: Number, effect: float) -> str:
    low_label, high_label = feature.words or (f"low {feature.name}", f"high {feature.name}")
    return high_label if effect > 0 else low_label


def describe_cluster(item_index: ItemIndex, mean: Floats, covariance: Floats) -> str:
    """Return a label for a Gaussian cluster, from its top items and its variances."""
    utilities = item_index.design_matrix @ mean
    if utilities.std() < 0.1:
        return "no taste in common"
    top_rows, columns = _get_top_rows(utilities), item_index.basis.columns
    variances = item_index.design_matrix.var(axis=0) * np.diagonal(covariance)
    min_variance = MIN_VARIANCE_FRACTION * variances.sum()
    traits: list[Trait] = []
    for feature in item_index.features:
        indices = [index for index, column in enumerate(columns) if column.feature == feature.name]
        if isinstance(feature, Tags | Place) and variances[indices].sum() > min_variance:
            traits.append((1, f"particular about {feature.name}"))
        elif isinstance(feature, Tags):
            traits += [
                (float(item_index.design_matrix[top_rows, index].mean()), columns[index].label)
                for index in indices
                if mean[index] > 0.5
            ]
    return describe_utilities(item_index, utilities, traits)


def describe_utilities(
    item_index: ItemIndex, utilities: Floats, extra_traits: Iterable[Trait] = ()
) -> str:
    """Return a label that names the strongest traits of the items with the highest `utilities`."""
    percentiles, traits = _get_top_percentiles(item_index, utilities), list(extra_traits)
    for feature in item_index.features:
        if isinstance(feature, Number) and feature.name in percentiles:
            effect = percentiles[feature.name] - 0.5
            traits.append((abs(effect), _get_feature_label(feature, effect)))
    top_traits = sorted(traits, reverse=True)[:MAX_TRAITS]
    labels = [label for effect_size, label in top_traits if effect_size >= MIN_EFFECT_SIZE]
    *leading_labels, last_label = labels or ["middle of the road"]
    return f"{', '.join(leading_labels)} and {last_label}" if leading_labels else last_label


def _get_top_rows(utilities: Floats) -> RowIndices:
    return get_top_k_indices(utilities, max(3, int(TOP_ITEM_FRACTION * len(utilities))))


def _get_top_percentiles(item_index: ItemIndex, utilities: Floats) -> dict[str, float]:
    """Return the top items' mean percentile, from 0 to 1, in each numeric feature."""
    top_rows, mean_percentiles = _get_top_rows(utilities), {}
    for encoder in item_index.basis.numeric_encoders:
        values = item_index.numeric_values[encoder.name][top_rows]
        percentiles = np.nan_to_num(np.interp(values, encoder.knots, encoder.percentiles), nan=0.5)
        mean_percentiles[encoder.name] = round(float(percentiles.mean()), 3)
    return mean_percentiles
