"""Computation and storage of posteriors, for requests and for the background update."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from recommender.candidates.context import ServingContext, get_recorded_context
from recommender.catalogues.registry import CATALOGUES
from recommender.db import serving_queries
from recommender.digests import compute_digest
from recommender.engine.arrays import Floats, RowIndices, from_bytes, to_bytes
from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.candidates.filters import Search
from recommender.engine.feedback.choices import Choice
from recommender.engine.feedback.ratings import ItemRating
from recommender.engine.strategies.base import Evidence, LabelWeight, PosteriorSample, SamplingMode
from recommender.engine.taste.adjustments import adjust_draws
from recommender.engine.taste.strategy import TasteStrategy
from recommender.exceptions import Refusal
from recommender.models import Constraint, Posterior, Slate, Visitor
from recommender.tracking.adjustments import load_adjustments
from recommender.tracking.history import load_choices
from recommender.tracking.provenance import ModelVersion
from recommender.visitors.lifecycle import lock_visitor

STALE_VISITOR_BATCH_SIZE = 1000
MIN_ACTIVE_WEIGHT = 0.7
MAX_DROPPED_WEIGHT = 0.05


class PosteriorKey(NamedTuple):
    """The unique columns of a `Posterior`."""

    visitor_id: int
    catalogue: str
    scope: str
    strategy: str

    @classmethod
    def from_context(cls, context: ServingContext, visitor: Visitor) -> Self:
        return cls(visitor.pk, context.catalogue.name, context.scope, context.strategy.name)


@dataclass(frozen=True)
class PosteriorUpdate:
    """A computed posterior. It is a function of the event log, so repeating it is harmless."""

    context: ServingContext
    search: Search
    sampling_mode: SamplingMode
    choices: Sequence[Choice]
    evidence: Evidence
    sample: PosteriorSample
    shortlist: RowIndices | None


def create_rng() -> np.random.Generator:
    """Return an unseeded generator. Tests replace this function to be deterministic."""
    return np.random.default_rng()


def compute_update(
    visitor: Visitor | None,
    context: ServingContext,
    search: Search,
    candidates: CandidateSet | None,
    mode: SamplingMode,
    rng: np.random.Generator,
) -> PosteriorUpdate:
    """Repair the visitor's choices, sample the posterior, and shortlist any `candidates`.

    Call it outside any transaction, because SQLite allows only one writer.
    """
    strategy, item_index = context.strategy, context.item_index
    choices = load_choices(visitor.pk, context) if visitor and visitor.revision else []
    evidence = strategy.repair(item_index, choices)
    sample = evidence.sample(mode, rng)
    sample = adjust_sample(visitor, context, sample, rng)
    require_finite(sample.draws)
    shortlist = strategy.rank(item_index, sample, candidates, rng) if candidates else None
    return PosteriorUpdate(context, search, mode, choices, evidence, sample, shortlist)


def adjust_sample(
    visitor: Visitor | None,
    context: ServingContext,
    sample: PosteriorSample,
    rng: np.random.Generator,
) -> PosteriorSample:
    """Return `sample` with the visitor's adjustments, if its draws are weights in the basis."""
    if isinstance(context.strategy, TasteStrategy) and (
        adjustments := load_adjustments(visitor, context)
    ):
        return replace(
            sample, draws=adjust_draws(adjustments, sample.draws, context.item_index, rng)
        )
    return sample


def store_update(visitor: Visitor, update: PosteriorUpdate) -> bool:
    """Store `update`, unless the stored posterior is newer or more precise. Return whether it did.

    The caller must have locked the visitor.
    """
    if not visitor.revision:
        return False
    context, sample, rows = update.context, update.sample, update.shortlist
    model_columns = ModelVersion.from_context(context)._asdict()
    values = model_columns | {
        "updated_at": timezone.now(),
        "revision": visitor.revision,
        "state_version": context.state_version,
        "sampling_mode": update.sampling_mode,
        "choice_count": sample.choice_count,
        # Three significant digits are far finer than the sampling error, at half the bytes.
        "draws": to_bytes(sample.draws.astype(np.float16)),
        "ratings": sample.ratings,
        "label_weights": sample.label_weights,
        "ess": sample.ess,
        "rhat": sample.rhat,
        "shortlist": b"" if rows is None else to_bytes(rows.astype(np.int32)),
        "shortlist_key": "" if rows is None else compute_shortlist_key(context, update.search),
    }
    key_columns = PosteriorKey.from_context(context, visitor)._asdict()
    if serving_queries.replace_stale_posterior(visitor.revision, key_columns, values):
        return True
    is_less_precise = Q(**model_columns, sampling_mode__lt=update.sampling_mode)
    is_outdated = ~Q(**model_columns) & Q(state_version__lte=context.state_version)
    same_revision = Posterior.objects.filter(**key_columns, revision=visitor.revision)
    if same_revision.filter(is_less_precise | is_outdated).update(**values):
        return True
    return Posterior.objects.get_or_create(**key_columns, defaults=values)[1]


def load_current_posterior(
    visitor: Visitor, context: ServingContext, search: Search
) -> tuple[PosteriorSample, RowIndices | None] | None:
    """Return the stored sample if it is up to date, with its shortlist if that is for `search`."""
    key = PosteriorKey.from_context(context, visitor)
    posterior = serving_queries.find_current_posterior(visitor.revision, key._asdict())
    if posterior is None or ModelVersion.from_context(context) != ModelVersion(
        posterior.strategy, posterior.basis_version, posterior.population_version
    ):
        return None
    is_same_search = posterior.shortlist_key == compute_shortlist_key(context, search)
    shortlist = from_bytes(posterior.shortlist) if is_same_search else None
    return load_posterior_sample(posterior), shortlist


def require_finite(values: Floats) -> Floats:
    """Return `values`, or raise `FloatingPointError` if one is NaN or infinite."""
    if not np.isfinite(values).all():
        raise FloatingPointError("A draw or a score is not a finite number.")
    return values


def load_posterior_sample(posterior: Posterior) -> PosteriorSample:
    draws = require_finite(from_bytes(posterior.draws).astype(np.float32))
    ratings = [ItemRating(*fields) for fields in posterior.ratings]
    return PosteriorSample(
        draws,
        posterior.choice_count,
        posterior.ess,
        posterior.rhat,
        ratings,
        label_weights=[LabelWeight(*fields) for fields in posterior.label_weights],
    )


def compute_shortlist_key(context: ServingContext, search: Search) -> str:
    """Return a digest of the items, blocks and filters for which a shortlist's rows are valid."""
    return compute_digest(context.cached_scope.version, context.rules.blocks, search.filters)


def get_stale_visitor_ids() -> list[int]:
    """Return a random batch of visitors whose update is pending, or was lost with a process."""
    visitor_ids = Visitor.objects.stale().order_by("?").values_list("pk", flat=True)
    return list(visitor_ids[:STALE_VISITOR_BATCH_SIZE])


def update_posterior(visitor_id: int) -> None:
    """Compute and store the full posterior for the visitor's latest search in each catalogue."""
    visitor = Visitor.objects.stale().filter(pk=visitor_id).first()
    if visitor is None:
        return
    updates = []
    for catalogue in CATALOGUES.values():
        slates = visitor.slates.filter(catalogue=catalogue.name).exclude(kind=Slate.Kind.NEAR)
        if slate := slates.order_by("created_at").last():
            with suppress(Refusal):  # The host may have removed the scope.
                updates += _compute_full_updates(visitor, slate)
    # Of two interleaved strategies, the second determines the stored constraints.
    constraints_by_catalogue = {
        update.context.catalogue.name: _build_constraints(visitor, update) for update in updates
    }
    with suppress(Refusal), transaction.atomic():
        lock_visitor(visitor)
        unprocessed = Visitor.objects.filter(pk=visitor.pk, processed_revision__lt=visitor.revision)
        if not unprocessed.update(processed_revision=visitor.revision):
            return  # Another run has processed this revision or a later one.
        for update in updates:
            store_update(visitor, update)
        for catalogue_name, constraints in constraints_by_catalogue.items():
            _store_constraints(visitor, catalogue_name, constraints)


def _compute_full_updates(visitor: Visitor, slate: Slate) -> list[PosteriorUpdate]:
    search = Search(slate.scope, **slate.filters)
    context = get_recorded_context(CATALOGUES[slate.catalogue], slate.scope, search.occasion)
    # An external list's index is only a sample, from which no slate is selected.
    is_external, rng = slate.kind in Slate.EXTERNAL_KINDS, create_rng()
    candidates = None if is_external else context.get_candidates(visitor, search)
    return [
        compute_update(visitor, arm_context, search, candidates, SamplingMode.FULL, rng)
        for arm_context in context.get_arm_contexts(visitor)
    ]


def _build_constraints(visitor: Visitor, update: PosteriorUpdate) -> list[Constraint]:
    constraints, weights_by_choice = [], update.evidence.get_constraint_weights()
    for choice, weights in zip(update.choices, weights_by_choice, strict=True):
        if not weights:
            continue
        keys = choice.shown_items.keys
        pairs = [
            [keys[winner], keys[loser], round(weight, 3)]
            for (winner, loser), weight in zip(choice.pairs, weights, strict=True)
        ]
        status = Constraint.Status.DOWN_WEIGHTED
        if min(weights) >= MIN_ACTIVE_WEIGHT:
            status = Constraint.Status.ACTIVE
        elif max(weights) < MAX_DROPPED_WEIGHT:
            status = Constraint.Status.DROPPED
        constraints.append(
            Constraint(pk=choice.slate_id, visitor=visitor, pairs=pairs, status=status)
        )
    return constraints


def _store_constraints(visitor: Visitor, catalogue: str, constraints: list[Constraint]) -> None:
    """Upsert `constraints`. Expire the others, or delete them if all their events are undone."""
    Constraint.objects.bulk_create(
        constraints,
        update_conflicts=True,
        unique_fields=["slate"],
        update_fields=["pairs", "status"],
    )
    unused = visitor.constraints.filter(slate__catalogue=catalogue).exclude(
        pk__in=[constraint.pk for constraint in constraints]
    )
    unused.exclude(slate__events__undone=False).delete()
    unused.exclude(status=Constraint.Status.EXPIRED).update(status=Constraint.Status.EXPIRED)
