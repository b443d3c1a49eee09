"""Item co-occurrence: which items the same visitors view."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.sparse import csr_array

from recommender.engine.arrays import get_top_k_indices

MIN_VISITORS = 5
"""A pair with fewer visitors could be noise, or could reveal one visitor's history."""
MAX_RELATED_ITEMS = 20
BATCH_SIZE = 500


def find_co_viewed_items(visitors: Sequence[Collection[str]]) -> dict[str, list[str]]:
    """Return each item's co-viewed items by cosine similarity, which discounts popular items."""
    pairs = [
        (visitor, key) for visitor, viewed_keys in enumerate(visitors) for key in set(viewed_keys)
    ]
    if not pairs:
        return {}
    keys, columns = np.unique([key for _, key in pairs], return_inverse=True)
    views = csr_array((np.ones(len(pairs)), (columns, [visitor for visitor, _ in pairs])))
    counts, by_visitor, related_keys = np.bincount(columns), views.T.tocsr(), {}
    for start in range(0, len(keys), BATCH_SIZE):
        cooccurrences = csr_array(views[start : start + BATCH_SIZE] @ by_visitor)
        cooccurrences.sort_indices()
        for row in range(cooccurrences.shape[0]):
            entries = slice(cooccurrences.indptr[row], cooccurrences.indptr[row + 1])
            other_items, pair_counts = cooccurrences.indices[entries], cooccurrences.data[entries]
            supported = (pair_counts >= MIN_VISITORS) & (other_items != start + row)
            if supported.any():
                similarities = np.where(supported, pair_counts / np.sqrt(counts[other_items]), 0)
                best = get_top_k_indices(similarities, min(MAX_RELATED_ITEMS, int(supported.sum())))
                related_keys[str(keys[start + row])] = keys[other_items[best]].tolist()
    return related_keys
