"""The markers of a search's matches on a map."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from recommender.candidates.context import get_serving_context
from recommender.catalogues.base import Catalogue
from recommender.engine.candidates.filters import Search
from recommender.engine.candidates.map_clusters import Cluster, cluster_locations
from recommender.learning import posterior_cache
from recommender.models import Visitor
from recommender.serving.results import build_entries


class Marker(NamedTuple):
    """A cluster, and the descriptions of its listed rows."""

    cluster: Cluster
    items: Sequence[Any]


def get_map_markers(
    catalogue: Catalogue, visitor: Visitor | None, search: Search, feature: str, zoom: int
) -> list[Marker]:
    """Return markers for every match that has the `Place` `feature`, the visitor's best first.

    No slate is recorded, because a map has no order of examination.
    """
    context = get_serving_context(catalogue, search.scope, search.occasion).for_visitor(visitor)
    item_index = context.item_index
    rows = posterior_cache.get_ranking(visitor, context, search).rows
    rows = rows[item_index.get_filter_mask(search)[rows]]
    if visitor and visitor.dismissed:
        not_dismissed = context.cached_scope.get_exclusion_mask(visitor.dismissed)[rows]
        rows = np.concatenate([rows[not_dismissed], rows[~not_dismissed]])
    clusters = cluster_locations(item_index.get_locations(feature), rows, zoom)
    listed_rows = [row for cluster in clusters for row in cluster.rows]
    items = {
        listed_rows[entry.position - 1]: entry.item
        for entry in build_entries(context, search, listed_rows)
    }
    return [
        Marker(cluster, [items[row] for row in cluster.rows if row in items])
        for cluster in clusters
    ]
