"""The session terms of a re-ranking within one scope."""

import numpy as np
from django.utils import timezone

from recommender.candidates.context import ServingContext
from recommender.engine.arrays import Floats, RowIndices
from recommender.engine.click_model.inputs import get_price_feature
from recommender.engine.taste.strategy import TasteStrategy
from recommender.learning.sessions import get_interactions
from recommender.models import Visitor
from recommender.tracking.provenance import Provenance


def score_session(
    visitor: Visitor | None, context: ServingContext, rows: RowIndices, provenance: Provenance
) -> Floats:
    """Return the logit that the visitor's latest interactions add to each of `rows`."""
    strategy, item_index = context.strategy, context.item_index
    if not (
        isinstance(strategy, TasteStrategy)
        and not provenance.is_failure
        and (interactions := get_interactions(visitor, context.catalogue))
    ):
        return np.zeros(len(rows))
    all_keys, price_feature = item_index.items.keys, get_price_feature(item_index.features)
    return strategy.population.click_biases.click_model.score_session(
        [all_keys[row] for row in rows.tolist()],
        item_index.numeric_values[price_feature][rows] if price_feature else None,
        interactions,
        timezone.now().timestamp(),
    )
