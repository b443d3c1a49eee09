from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from recommender.engine.candidates import map_clusters
from recommender.engine.candidates.locations import Locations


@given(st.integers(0, 19), st.integers(0, 1500), st.sampled_from([0, 1e-4, 0.01, 1, 89]))
def test_clusters_are_a_bounded_partition_without_overlaps(zoom, count, spread):
    rng = np.random.default_rng(count)
    locations = Locations([*rng.uniform(-spread, spread, (count, 2)).tolist(), None])
    rows = rng.permutation(count + 1)
    clusters = map_clusters.cluster_locations(locations, rows, zoom)
    assert sum(cluster.size for cluster in clusters) == count
    assert len(clusters) <= map_clusters.MAX_MARKERS
    assert sum(len(cluster.rows) for cluster in clusters) <= 505
    if count:
        assert clusters[0].is_highlighted
        assert clusters[0].rows[0] == rows[rows != count][0]
    for cluster in clusters:
        assert cluster.rows or cluster.is_divisible
        assert locations.match_box(*cluster.box)[cluster.rows].all()
    x, y = Locations([cluster[:2] for cluster in clusters[:60]]).mercator_coordinates
    for first, second in combinations(np.column_stack([x, y]) * 256 * 2**zoom, 2):
        assert (abs(first - second) >= (71.99, 39.99)).any()
