"""Ranked lists, and the steps that record one and return it to the host."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from recommender.candidates.context import ServingContext
from recommender.db import raw
from recommender.engine.arrays import Mask
from recommender.engine.candidates.filters import Search
from recommender.engine.ranking.interleaving import interleave_rankings
from recommender.learning import posteriors
from recommender.learning.posteriors import PosteriorUpdate
from recommender.models import Slate, Visitor
from recommender.tracking import impressions
from recommender.tracking.impressions import Impression
from recommender.tracking.provenance import Provenance
from recommender.visitors.lifecycle import lock_visitor

INTERLEAVED = "interleaved"


class Entry(NamedTuple):
    """One item of a list."""

    position: int
    key: str
    item: Any
    """The value from the catalogue's `describe`. Requests share it, so do not modify it."""
    reasons: Sequence[str]
    promoted: bool = False
    """Whether a staff rule moved the item up. Disclose this to the visitor."""


@dataclass(frozen=True)
class Picks:
    """A list of recommendations."""

    slate: UUID | None
    """None if it was not recorded: there is no visitor, or `record_slate` hit a limit."""
    strategy: str
    """The strategy that ranked the list."""
    entries: Sequence[Entry]
    fallback: dict[str, str] | None = None
    """Set if `strategy` replaced the configured one: {"from": its name, "cause": a code}."""


@dataclass(frozen=True)
class RankedList:
    """Rows of one item index in display order, with their metadata by row."""

    context: ServingContext
    rows: list[int]
    provenance: Provenance
    updates: Sequence[PosteriorUpdate] = ()
    """The posteriors that were computed for the list, to be stored with its slate."""
    reasons: dict[int, list[str]] = field(default_factory=dict)
    teams: dict[int, str] = field(default_factory=dict)
    promoted_rows: Collection[int] = ()
    unseen_mask: Mask | None = None

    def get_team(self, row: int) -> str:
        """Return the interleaving arm that drafted `row`, or "-" if a rule promoted it."""
        return "-" if row in self.promoted_rows else self.teams[row]

    def to_impression(self) -> Impression:
        rows, promoted_rows = self.rows, set(self.promoted_rows)
        keys = self.context.item_index.items.keys
        return Impression(
            self.context,
            rows,
            self.provenance,
            reasons=[[] if row in promoted_rows else self.reasons[row] for row in rows]
            if self.reasons
            else (),
            promoted=[keys[row] for row in rows if row in promoted_rows],
            teams="".join(map(self.get_team, rows)) if self.teams else "",
            unseen_mask=self.unseen_mask,
        )


def interleave_arms(rankings: Sequence[RankedList], rng: np.random.Generator) -> RankedList:
    """Merge two experiment arms by team-draft interleaving. Return a single ranking unchanged."""
    if len(rankings) == 1:
        return rankings[0]
    arm_a, arm_b = rankings
    size = max(len(arm_a.rows), len(arm_b.rows))
    rows, teams = interleave_rankings(arm_a.rows, arm_b.rows, size, rng)
    first, second = arm_a.provenance.fallback, arm_b.provenance.fallback
    fallback = first | {"also": second["from"]} if first and second else first or second
    return RankedList(
        arm_a.context,
        rows,
        Provenance(INTERLEAVED, fallback),
        updates=[*arm_a.updates, *arm_b.updates],
        reasons=arm_b.reasons | arm_a.reasons,
        teams=dict(zip(rows, teams, strict=True)),
    )


def serve_list(
    visitor: Visitor | None,
    ranking: RankedList,
    kind: Slate.Kind,
    search: Search,
    *,
    reuse: bool = True,
    fingerprint: str = "",
    store_order: Callable[[], None] | None = None,
    merged: tuple[Impression, list[Entry]] | None = None,
) -> Picks:
    """Record `ranking` as a slate, store its posterior updates, and return its entries.

    With `reuse`, an identical recent list keeps its slate, so that all clicks on it form one
    choice. `fingerprint` defaults to a digest of the list. `store_order` runs in the slate's
    transaction, as a commit costs more than either write. `merged` replaces the ranking's own
    items, for a list of several scopes.
    """
    context, provenance, slate_id = ranking.context, ranking.provenance, None
    if merged:
        impression, entries = merged
    else:
        impression = ranking.to_impression()
        entries = build_entries(
            context, search, ranking.rows, impression.reasons, impression.promoted
        )
    if visitor:
        needs_slate = bool(ranking.rows) or kind == Slate.Kind.PICKS
        if provenance.is_failure:
            fingerprint = ""
        elif needs_slate and not fingerprint:
            content = impression.items.keys if impression.items else ranking.rows
            fingerprint = impressions.compute_fingerprint(
                context, search, kind, content, context.arm
            )
        if (
            reuse
            and fingerprint
            and (slate := impressions.find_reusable_slate(visitor, fingerprint))
        ):
            slate_id, needs_slate = slate.pk, False
        with raw.atomic_if(ranking.updates or store_order):
            if needs_slate:
                slate_id = impressions.record_slate(visitor, impression, kind, search, fingerprint)
            elif ranking.updates or store_order:
                lock_visitor(visitor)
            if store_order:
                store_order()
            for update in ranking.updates:
                posteriors.store_update(visitor, update)
    return Picks(slate_id, provenance.strategy, entries, provenance.fallback)


def build_entries(
    context: ServingContext,
    search: Search,
    rows: Sequence[int],
    reasons: Sequence[Sequence[str]] = (),
    promoted_keys: Collection[str] = (),
) -> list[Entry]:
    """Return an entry for each of `rows`, except for items that the host no longer describes."""
    items, numeric_names = context.item_index.items, context.item_index.numeric_values.keys()
    keys = [items.keys[row] for row in rows]
    representations, entries = context.get_representations(keys), []
    for position, (row, key, item_reasons) in enumerate(zip_longest(rows, keys, reasons), 1):
        if key in representations:
            item = representations[key]
            if search.occasion:
                values = {name: items.values[name][row] for name in numeric_names}
                item = context.catalogue.describe_on(search.occasion, item, values)
            entries.append(Entry(position, key, item, item_reasons or [], key in promoted_keys))
    return entries
