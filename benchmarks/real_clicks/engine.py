"""Innkling's scores, from the engine function that serves a ranking request."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from benchmarks.real_clicks.conversion import build_hotel_fields
from benchmarks.real_clicks.logs import ClickLog, Slate, User
from benchmarks.real_clicks.protocol import SlateTable
from hotels.features import FEATURES, build_feature_row
from recommender.engine.arrays import Floats
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.click_model.event_log import Impression, VisitorLog, build_visitor_log
from recommender.engine.click_model.inputs import ListKind
from recommender.engine.features.types import Items
from recommender.engine.taste.strategy import TasteStrategy
from recommender.evaluation.event_replay import fit_strategy, score_user

INNKLING = "Innkling"


class EngineScorer:
    """Fits and scores the `taste` strategy, with the hotel site's features."""

    def __init__(self, log: ClickLog) -> None:
        self.variants = log.variants
        rows = (build_feature_row(key, build_hotel_fields(row)) for key, row in log.hotels.items())
        self.item_index = ItemIndex(FEATURES, Items.from_rows(FEATURES, rows))

    def score_variants(self, training: Sequence[User], test: SlateTable) -> dict[str, Floats]:
        """Return the score of every row of `test`, by the label of each variant."""
        strategies, scores = {}, {}
        for variant in self.variants:
            has_attributes, rng = variant.has_search_attributes, np.random.default_rng(0)
            if has_attributes not in strategies:
                # One fit on the displayed order gives the weights with and without position.
                logs = [
                    self._build_log(user, has_attributes, ListKind.ORDERED) for user in training
                ]
                strategies[has_attributes] = fit_strategy(TasteStrategy, self.item_index, logs, rng)
            kind, slate_scores = (
                ListKind.ORDERED if variant.has_position else ListKind.UNORDERED,
                [],
            )
            for user in test.users:
                log = self._build_log(user, has_attributes, kind)
                user_scores = score_user(strategies[has_attributes], self.item_index, log, rng)
                slate_scores += [
                    slate.expand_scores(dict(zip(slate.row_by_hotel, values, strict=True)))
                    for slate, values in zip(user.slates, user_scores, strict=True)
                ]
            scores[variant.format_label(INNKLING)] = np.concatenate(slate_scores)
        return scores

    def _build_log(self, user: User, has_search_attributes: bool, kind: ListKind) -> VisitorLog:
        events = (
            Impression(
                event.list_id, event.timestamp, self._get_items(event, has_search_attributes), kind
            )
            if isinstance(event, Slate)
            else event
            for event in user.events
        )
        return build_visitor_log(FEATURES, events)

    def _get_items(self, slate: Slate, has_search_attributes: bool) -> Items:
        """Return the slate's hotels. As in a request, a missing value takes the catalogue's."""
        index = self.item_index
        items = index.items.take([index.row_by_key[hotel] for hotel in slate.row_by_hotel])
        live_values = {
            name: [
                stored if slate.values[name][row] is None else slate.values[name][row]
                for row, stored in zip(slate.row_by_hotel.values(), items.values[name], strict=True)
            ]
            for name in (slate.values if has_search_attributes else ["price"])
        }
        return replace(items, values={**items.values, **live_values})
