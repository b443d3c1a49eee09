"""`rank`: the ranking of candidates that the caller supplies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from recommender.candidates.context import ServingContext, get_serving_context
from recommender.candidates.item_cache import group_keys_by_scope
from recommender.catalogues.base import Catalogue
from recommender.catalogues.versions import one_moment
from recommender.engine.candidates.filters import Search
from recommender.engine.features.types import Items
from recommender.engine.ranking.promotions import apply_promotions
from recommender.engine.strategies.upstream import keeps_input_order
from recommender.exceptions import Refusal
from recommender.learning import posterior_cache
from recommender.models import Slate, Visitor
from recommender.serving import results
from recommender.serving.results import Entry, Picks, RankedList
from recommender.serving.session_scores import score_session
from recommender.tracking.impressions import Impression

MAX_SCOPES = 25


def rank(
    catalogue: Catalogue,
    visitor: Visitor | None,
    keys: Sequence[str],
    occasion: Mapping[str, str] | None = None,
    size: int | None = None,
    reuse: bool = False,
    scope: str | None = None,
) -> Picks:
    """Rank `keys`, with dismissed items last, and record and return the first `size`.

    Unknown, unavailable and blocked keys are omitted. With `reuse`, an identical list keeps its
    slate. Several scopes are merged by percentile, because their scores are not comparable.
    The strategy `upstream` keeps the order of `keys`.
    """
    with one_moment():
        keys_by_scope = split_by_scope(catalogue, list(dict.fromkeys(keys)), scope)
        rankings = []
        for name in sorted(keys_by_scope, key=lambda name: -len(keys_by_scope[name])):
            search = Search(name, occasion=occasion or {})
            context = get_serving_context(catalogue, name, occasion)
            if (ranking := _rank_scope(context, visitor, search, keys_by_scope[name])).rows:
                rankings.append((search, ranking))
    if not rankings:
        return Picks(None, catalogue.strategy_name, [])
    (search, ranking), merged = rankings[0], None
    if len(rankings) == 1:
        ranking = replace(ranking, rows=ranking.rows[:size])
    else:
        merged = _merge_scopes(rankings, keys, size)
        updates = [update for _, scope_ranking in rankings for update in scope_ranking.updates]
        ranking = replace(ranking, updates=updates)
    kind = Slate.Kind.RANKING
    return results.serve_list(visitor, ranking, kind, search, reuse=reuse, merged=merged)


def split_by_scope(
    catalogue: Catalogue, keys: Sequence[str], scope: str | None
) -> Mapping[str, Sequence[str]]:
    """Group `keys` by scope, unless `scope` is set. Raise `Refusal` above `MAX_SCOPES`."""
    keys_by_scope = {scope: keys} if scope is not None else group_keys_by_scope(catalogue, keys)
    if len(keys_by_scope) > MAX_SCOPES:
        message = f"The items span {len(keys_by_scope)} scopes. The maximum is {MAX_SCOPES}."
        raise Refusal(f"{catalogue.item_name}s", "too_scattered", message)
    return keys_by_scope


def _rank_scope(
    context: ServingContext, visitor: Visitor | None, search: Search, keys: Sequence[str]
) -> RankedList:
    row_by_key = context.item_index.row_by_key
    rows = np.array([row_by_key[key] for key in keys if key in row_by_key], dtype=np.intp)
    rows = rows[context.item_index.available[rows]]
    not_dismissed = context.cached_scope.get_exclusion_mask(visitor.dismissed if visitor else "")
    rankings = []
    for arm_context in context.get_arm_contexts(visitor):
        scores, provenance, update = posterior_cache.score_items(visitor, arm_context, search)
        scores = scores[rows] + score_session(visitor, arm_context, rows, provenance)
        order = np.lexsort((-scores, ~not_dismissed[rows]))
        arm_rows = (rows if keeps_input_order(arm_context.strategy) else rows[order]).tolist()
        rankings.append(RankedList(arm_context, arm_rows, provenance, [update] if update else []))
    ranking = rankings[0]
    if visitor and len(rankings) > 1:
        # The seed is constant until the next event, so that a reload does not shuffle the list.
        rng = np.random.default_rng([visitor.pk, visitor.revision])
        ranking = results.interleave_arms(rankings, rng)
    if not context.promotions or _is_input_order(ranking):
        return ranking
    rows, promoted_rows = apply_promotions(
        np.array(ranking.rows, dtype=np.intp), context.promotions, not_dismissed
    )
    return replace(ranking, rows=rows.tolist(), promoted_rows=promoted_rows)


def _is_input_order(ranking: RankedList) -> bool:
    return not ranking.teams and keeps_input_order(ranking.context.strategy)


def _merge_scopes(
    rankings: Sequence[tuple[Search, RankedList]], keys: Sequence[str], size: int | None
) -> tuple[Impression, list[Entry]]:
    """Merge the scopes' rankings by percentile. The first scope becomes that of the slate."""
    merged = []
    for search, ranking in rankings:
        promoted_keys = ranking.to_impression().promoted
        entries = results.build_entries(ranking.context, search, ranking.rows, (), promoted_keys)
        merged += [(index / len(entries), entry, ranking) for index, entry in enumerate(entries)]
    if _is_input_order(rankings[0][1]):
        input_indices = {key: index for index, key in enumerate(dict.fromkeys(keys))}
        merged = [(input_indices[entry.key], entry, ranking) for _, entry, ranking in merged]
    merged = sorted(merged, key=lambda element: element[0])[:size]
    entries = [
        entry._replace(position=position) for position, (_, entry, _) in enumerate(merged, 1)
    ]
    sources = [
        (ranking, ranking.context.item_index.row_by_key[entry.key]) for _, entry, ranking in merged
    ]
    primary = rankings[0][1]
    features = {
        name: [ranking.context.item_index.items.values[name][row] for ranking, row in sources]
        for name in primary.context.item_index.items.values
    }
    impression = Impression(
        primary.context,
        primary.rows,
        primary.provenance,
        promoted=[entry.key for entry in entries if entry.promoted],
        teams="".join(ranking.get_team(row) for ranking, row in sources) if primary.teams else "",
        items=Items([entry.key for entry in entries], features),
        out_of_scope_keys=[entry.key for _, entry, ranking in merged if ranking is not primary],
    )
    return impression, entries
