"""Selection of a slate's rows and reasons. Nothing here writes a slate."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from recommender.candidates.context import ServingContext
from recommender.engine.arrays import Mask, RowIndices
from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.candidates.filters import Search
from recommender.engine.explanations.reasons import LIKED_REASON_PREFIX, get_reason_codes
from recommender.engine.ranking.promotions import insert_promoted_rows
from recommender.engine.strategies.base import PosteriorSample, is_rating_based
from recommender.learning import posterior_cache, posteriors
from recommender.learning.posterior_cache import PosteriorLookup
from recommender.models import Event, Visitor
from recommender.serving.results import RankedList, interleave_arms
from recommender.tracking import history
from recommender.tracking.provenance import Provenance

UNSEEN_REASON = "New to you"


class SlateBuilder:
    """Builds one slate. `recommend` documents the options."""

    def __init__(
        self,
        context: ServingContext,
        visitor: Visitor | None,
        search: Search,
        size: int,
        max_clicked_count: int | None,
        is_explained: bool,
        allowed_mask: Mask | None = None,
    ) -> None:
        self.context, self.visitor, self.search = context, visitor, search
        self.max_clicked_count, self.is_explained = max_clicked_count, is_explained
        self.is_restricted = allowed_mask is not None
        self.arm_contexts = context.get_arm_contexts(visitor)
        self.candidates = context.get_candidates(visitor, search, size)
        if allowed_mask is not None:
            self.candidates = _restrict_candidates(self.candidates, allowed_mask)
        # Without a visitor there is no slate to reuse, so a fixed seed makes reloads stable.
        self.rng = posteriors.create_rng() if visitor else np.random.default_rng(0)
        self.arm_posteriors: list[tuple[ServingContext, PosteriorSample]] = []

    def build(self) -> RankedList:
        """Select a slate for each experiment arm, interleave them, and apply the promotions."""
        rankings = [
            posterior_cache.run_with_fallback(
                self.visitor, arm_context, self.search, self._build_arm, self.rng
            )
            for arm_context in self.arm_contexts
        ]
        ranking = interleave_arms(rankings, self.rng)
        if self.context.promotions:
            ranking = self._apply_promotions(ranking)
        return replace(ranking, unseen_mask=self.candidates.unseen_mask)

    @cached_property
    def clicked_mask(self) -> Mask:
        """The items that the visitor has clicked."""
        item_index, keys = self.context.item_index, []
        if self.visitor and self.visitor.revision:
            event_types = Event.Type.CLICK, Event.Type.BOOK_CLICK
            keys = history.items_with(self.context.catalogue, self.visitor, *event_types)
        row_by_key = item_index.row_by_key
        return item_index.make_mask([row_by_key[key] for key in keys if key in row_by_key])

    def _build_arm(self, context: ServingContext, lookup: PosteriorLookup) -> RankedList:
        # A stored shortlist covers the whole search, so a restricted one neither uses nor sets it.
        posterior, shortlist = lookup.sample, None if self.is_restricted else lookup.shortlist
        rows, shortlist = self._select_rows(context, posterior, shortlist, self.candidates)
        if self.max_clicked_count is not None:
            limit = self.max_clicked_count // len(self.arm_contexts)
            if len(clicked_rows := [row for row in rows if self.clicked_mask[row]]) > limit:
                mask = ~self.clicked_mask | context.item_index.make_mask(clicked_rows[:limit])
                candidates = _restrict_candidates(self.candidates, mask)
                allowed_rows = shortlist[mask[shortlist]]
                rows, _ = self._select_rows(context, posterior, allowed_rows, candidates)
        reasons = dict(zip(rows, self._get_reasons(context, lookup, rows), strict=True))
        stored_shortlist = None if self.is_restricted else shortlist
        updates = [replace(lookup.update, shortlist=stored_shortlist)] if lookup.update else []
        self.arm_posteriors.append((context, posterior))
        provenance = Provenance.from_context(context, posterior)
        return RankedList(context, rows, provenance, updates, reasons)

    def _select_rows(
        self,
        context: ServingContext,
        posterior: PosteriorSample,
        shortlist: RowIndices | None,
        candidates: CandidateSet,
    ) -> tuple[list[int], RowIndices]:
        """Return the slate's rows, and `shortlist` or a new one if that is insufficient."""
        strategy, item_index = context.strategy, context.item_index
        if shortlist is None or not candidates.is_shortlist_sufficient(shortlist):
            shortlist = strategy.rank(item_index, posterior, candidates, self.rng)
        rows = strategy.select(item_index, posterior, shortlist, candidates, self.rng)
        return rows.tolist(), shortlist

    def _get_reasons(
        self, context: ServingContext, lookup: PosteriorLookup, rows: list[int]
    ) -> list[list[str]]:
        item_index, strategy = context.item_index, context.strategy
        posterior, candidates = lookup.sample, self.candidates
        if not self.is_explained:
            reasons = [
                [UNSEEN_REASON] if posterior.choice_count and candidates.unseen_mask[row] else []
                for row in rows
            ]
        elif self.visitor and posterior.choice_count:
            preferences = posterior_cache.get_preferences(
                self.visitor, context, self.search, lookup
            )
            scores = strategy.score_index(item_index, posterior)
            reasons = get_reason_codes(
                item_index, rows, candidates, scores, preferences, self.clicked_mask
            )
        else:
            reasons = get_reason_codes(item_index, rows, candidates, None, [], self.clicked_mask)
        if is_rating_based(strategy):
            titles = _get_titles(context, strategy.get_source_items(item_index, posterior, rows))
            for row, item_reasons, title in zip(rows, reasons, titles, strict=True):
                if title and not self.is_explained:
                    item_reasons.insert(0, f"Because you liked {title}")
                elif title and not self.clicked_mask[row]:
                    item_reasons[0] = LIKED_REASON_PREFIX + title
        return reasons

    def _apply_promotions(self, ranking: RankedList) -> RankedList:
        rows, eligible_mask = ranking.rows, self.candidates.eligible_mask
        # The first arm determines organic positions, whichever arm drafted an item.
        context, posterior = self.arm_posteriors[0]
        scores = context.strategy.score_index(context.item_index, posterior)
        eligible_scores = scores[eligible_mask]

        def get_organic_position(row: int) -> int:
            if row in rows:
                return rows.index(row)
            return max(len(rows), int(np.count_nonzero(eligible_scores > scores[row])))

        if self.max_clicked_count is not None:
            allowed_mask = ~self.clicked_mask | context.item_index.make_mask(rows)
            eligible_mask = eligible_mask & allowed_mask
        promotions = self.context.promotions
        positions = promotions.get_positions(eligible_mask, get_organic_position, len(rows))
        organic_rows = np.array([row for row in rows if row not in positions], dtype=np.intp)
        organic_count = len(rows) - len(positions)
        if ranking.teams:
            # The novelty quota would favour the arm that explores more.
            organic_rows = organic_rows[:organic_count]
        else:
            candidates = replace(self.candidates, slate_size=organic_count)
            organic_rows = candidates.apply_novelty_quota(organic_rows)
        slate_rows = insert_promoted_rows(organic_rows, positions).tolist()
        return replace(ranking, rows=slate_rows, promoted_rows=list(positions))


def _restrict_candidates(candidates: CandidateSet, mask: Mask) -> CandidateSet:
    return CandidateSet(
        candidates.eligible_mask & mask, candidates.unseen_mask & mask, candidates.slate_size
    )


def _get_titles(context: ServingContext, keys: Sequence[str | None]) -> list[str | None]:
    """Return each key's title, or None for a missing key or a removed item."""
    items = context.get_representations([key for key in keys if key])
    return [context.catalogue.title(key, items[key]) if key in items else None for key in keys]
