"""Array types and helpers: top-k selection, resampling and serialisation."""

import base64
import io
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
RowIndices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def get_top_k_indices(scores: Floats, count: int) -> RowIndices:
    """Return the indices of the `count` highest scores, highest first. Ties keep their order."""
    if not 0 < count < len(scores):
        return (-scores).argsort(kind="stable")[:count]
    rows: RowIndices = (scores >= np.partition(scores, -count)[-count]).nonzero()[0]
    return rows[(-scores[rows]).argsort(kind="stable")[:count]]


def thin_rows[Scalar: np.generic](rows: NDArray[Scalar], max_count: int) -> NDArray[Scalar]:
    """Return at most `max_count` evenly spaced rows, starting with the first."""
    return rows[:: -(-len(rows) // max_count) or 1]


def resample_indices(weights: Floats, count: int, rng: np.random.Generator) -> RowIndices:
    """Return `count` sorted indices in proportion to `weights`, by systematic resampling."""
    edges = np.cumsum(weights, dtype=np.float64)
    points: Floats = (np.arange(count) + rng.random()) * (edges[-1] / count)
    return np.searchsorted(edges, points)


def normalise_log_weights(log_weights: Floats) -> Floats:
    """Return the softmax of `log_weights`."""
    weights: Floats = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    return weights


def to_bytes(array: NDArray[Any]) -> bytes:
    """Serialise `array` in NumPy's versioned .npy format, without pickle."""
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def from_bytes(stored: bytes | memoryview) -> NDArray[Any]:
    array: NDArray[Any] = np.load(io.BytesIO(stored), allow_pickle=False)
    return array


def to_base64(array: NDArray[Any]) -> str:
    """Serialise `array` as Base64-encoded .npy, for storage in JSON."""
    return base64.b64encode(to_bytes(array)).decode()


def from_base64(stored: str) -> NDArray[Any]:
    return from_bytes(base64.b64decode(stored))


def check_format(stored: Mapping[str, Any], expected_format: int, description: str) -> None:
    """Raise `ValueError` unless the "format" number of the stored JSON is `expected_format`."""
    if (stored_format := stored.get("format")) != expected_format:
        raise ValueError(
            f"The stored {description} has format {stored_format!r}, but this release reads "
            f"format {expected_format}. A newer release may have written it."
        )


def fit_k_means(
    points: Floats, cluster_count: int, iterations: int, rng: np.random.Generator
) -> tuple[Floats, RowIndices]:
    """Return the centroids and each point's cluster index. A cluster may be empty."""
    initial_centroids = rng.permutation(points)[:cluster_count]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        centroids, labels = scipy.cluster.vq.kmeans2(
            points, initial_centroids, iterations, minit="matrix"
        )
    return centroids, labels.astype(np.intp)
