"""Fitting of the click model in one pass over a site's visitors."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from recommender.engine.arrays import normalise_log_weights
from recommender.engine.click_model.event_log import VisitorLog
from recommender.engine.click_model.inputs import ListKind
from recommender.engine.click_model.item_statistics import ItemStatistics
from recommender.engine.click_model.logit import Observation, OnlineLogit
from recommender.engine.click_model.model import ClickModel
from recommender.engine.click_model.scales import QuantileScale, get_learned_numbers
from recommender.engine.click_model.terms import (
    EXAMINATION_ROWS,
    ITEM_ROWS,
    ITEM_TERMS,
    build_design_matrix,
    get_terms,
)
from recommender.engine.features.types import Feature, Items

BATCH_ITEM_COUNT = 50_000
"""The displayed items in one update, which bounds the memory of a fit."""
FIRST_BATCH_ITEM_COUNT = 1000
"""Batches double from this size, so that few items' expected clicks rest on the priors alone."""
MIN_STORED_BIAS = 0.005


def fit_click_model(
    features: Sequence[Feature],
    reference_items: Items,
    visitors: Iterable[VisitorLog],
    item_counts: Mapping[str, Mapping[str, float]] | None = None,
) -> ClickModel:
    """Fit a model from the priors, reading `visitors` once, in the order of their first events.

    `reference_items` are the whole catalogue or a uniform sample of it. `item_counts` holds, by key
    and event type, the numbers of visitors whose events are older than `visitors` and now deleted.
    """
    trainer = _Trainer(features, reference_items, item_counts or {})
    for visitor in visitors:
        if not 0 <= visitor.weight < np.inf:
            raise ValueError(f"weight must be finite and non-negative, not {visitor.weight}.")
        if visitor.weight:
            trainer.add_visitor(visitor)
    return trainer.build_model()


class _Trainer:
    """The state of a fit: two posteriors, the item statistics and the pending batches."""

    def __init__(
        self,
        features: Sequence[Feature],
        reference_items: Items,
        item_counts: Mapping[str, Mapping[str, float]],
    ) -> None:
        self.scales = {
            number.name: QuantileScale.fit(number, reference_items)
            for number in get_learned_numbers(features)
        }
        self.terms = {kind: get_terms(tuple(features), kind) for kind in ListKind}
        self.ordered = OnlineLogit(self.terms[ListKind.ORDERED] + self.terms[ListKind.SERVED])
        self.unordered = OnlineLogit(self.terms[ListKind.UNORDERED])
        self.statistics = ItemStatistics(item_counts)
        self.batches: dict[ListKind, list[Observation]] = {kind: [] for kind in ListKind}
        self.pending_item_count = self.list_count = 0
        self.has_ordered_lists = False
        self.batch_item_count = FIRST_BATCH_ITEM_COUNT

    def add_visitor(self, visitor: VisitorLog) -> None:
        """Add a visitor's lists, whose item terms come only from earlier visitors.

        Totals that included this visitor, or left out only this visitor, would leak the clicks.
        """
        exposures: dict[str, tuple[float, float]] = {}
        for _, candidates, events in visitor.lists:
            keys, kind = candidates.items.keys, candidates.kind
            matrix = build_design_matrix(candidates, self.scales)
            logit = self.unordered if kind is ListKind.UNORDERED else self.ordered
            weights = logit.mean[logit.get_indices(self.terms[kind])]
            targets = np.zeros(len(keys))
            targets[[row for row, _ in events]] = 1
            targets /= targets.sum()
            expected = normalise_log_weights(weights @ matrix)
            # Only first exposures count: later ones result from clicks, and would bias the lift.
            for key, exposure in zip(
                keys, zip(targets.tolist(), expected.tolist(), strict=True), strict=True
            ):
                exposures.setdefault(key, exposure)
            matrix[ITEM_ROWS] = self.statistics.get_terms(keys)
            self.batches[kind].append(Observation(matrix, visitor.weight * targets))
            self.list_count += 1
            self.pending_item_count += len(keys)
            if self.pending_item_count >= self.batch_item_count:
                self._flush_batches()
                self.batch_item_count = min(2 * self.batch_item_count, BATCH_ITEM_COUNT)
        self.statistics.add_visitor(exposures, visitor.listless_events, visitor.weight)

    def _flush_batches(self) -> None:
        first_row = EXAMINATION_ROWS.stop
        for kind, batch in self.batches.items():
            if batch and kind is not ListKind.UNORDERED:
                self.ordered.update(self.terms[kind], batch)
                self.has_ordered_lists = True
            # A served slate's order reflects its visitor's taste, so it cannot be omitted.
            if batch and kind is not ListKind.SERVED:
                self.unordered.update(
                    self.terms[ListKind.UNORDERED][first_row:],
                    [Observation(matrix[first_row:], targets) for matrix, targets in batch],
                )
            batch.clear()
        self.pending_item_count = 0

    def build_model(self) -> ClickModel:
        self._flush_batches()
        keys = self.statistics.keys
        # Without ordered lists, only the unordered fit has measured the item terms.
        logit = self.ordered if self.has_ordered_lists else self.unordered
        item_weights = logit.mean[logit.get_indices(ITEM_TERMS)]
        biases = (item_weights @ self.statistics.get_terms(keys)).round(3).tolist()
        item_biases = {
            key: bias
            for key, bias in zip(keys, biases, strict=True)
            if abs(bias) >= MIN_STORED_BIAS
        }
        return ClickModel(
            self.ordered.get_weights(),
            self.unordered.get_weights(),
            self.scales,
            item_biases,
            self.list_count,
        )
