"""Recomputation of all derived data from the event log, in short transactions."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain

from django.core.management.base import OutputWrapper
from django.db import transaction
from django.db.models import QuerySet

from recommender import failures
from recommender.candidates.assignment import load_strategy
from recommender.candidates.bases import load_basis
from recommender.candidates.context import get_serving_context
from recommender.catalogues.base import Catalogue
from recommender.catalogues.registry import CATALOGUES
from recommender.db.batches import iterate_id_batches, throttled_transaction
from recommender.digests import compute_digest
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.basis import Basis
from recommender.engine.features.types import Items
from recommender.exceptions import Refusal
from recommender.experiments import results
from recommender.learning import population_versions, populations, posteriors
from recommender.models import Basis as StoredBasis
from recommender.models import (
    CachedRanking,
    CatalogueState,
    Constraint,
    Population,
    PopulationPin,
    Posterior,
    Slate,
    Visitor,
)
from recommender.models.jobs import UpdateLease
from recommender.progress import create_progress_bar, write_line
from recommender.reporting import rollup
from recommender.tracking.seen_items import (
    DigestFunction,
    get_dismissed_digests,
    get_seen_digests,
    has_exact_digests,
)
from recommender.visitors.lifecycle import lock_visitor

DIGEST_CACHE_SIZE = 500_000


def rebuild(output: OutputWrapper, seconds: float) -> int:
    """Rebuild derived data, and return the number of failed updates. It is safe to interrupt.

    Posterior updates take by far the longest. After `seconds`, the remaining visitors stay stale.
    """
    for catalogue in CATALOGUES.values():
        substitute_count = _rebuild_bases(catalogue, output)
        write_line(
            output,
            f"Bases of {catalogue.name}: rebuilt, with {substitute_count} lost ones replaced.",
        )
    digest_function = lru_cache(DIGEST_CACHE_SIZE)(compute_digest)
    for visitor_ids in _iterate_with_progress(output, "Clearing", Visitor.objects.all()):
        _clear_derived_data(visitor_ids, digest_function)
    write_line(output, "Visitors: cleared. From now on, every list comes from the event log.")
    digest_function.cache_clear()
    for catalogue in CATALOGUES.values():
        # After clearing, so that cold-start visitors lack a population only during the fit.
        _reset_populations(catalogue)
        write_line(
            output, f"Population of {catalogue.name}: fitting, which may take a few minutes."
        )
        population = populations.fit_population(catalogue)
        outcome = (
            f"refitted as version {population.pk}" if population else "no fit improves on its start"
        )
        write_line(output, f"Population of {catalogue.name}: {outcome}.")
    # After the fit, or the workers would sample under a population that is about to be replaced.
    for visitor_ids in _iterate_with_progress(output, "Queueing", Visitor.objects.all()):
        _mark_stale(visitor_ids)
    results.refresh_results()
    # Totals are only refreshed, because they include events that retention has deleted.
    rollup.refresh_totals(seconds)
    return _run_updates(output, seconds)


def _iterate_with_progress(
    output: OutputWrapper, description: str, visitors: QuerySet[Visitor]
) -> Iterator[list[int]]:
    with create_progress_bar(output, description, visitors.count(), "visitors") as progress:
        for visitor_ids in iterate_id_batches(visitors):
            yield visitor_ids
            progress.update(len(visitor_ids))


def _clear_derived_data(visitor_ids: list[int], digest_function: DigestFunction) -> None:
    """Repair the visitors' digests, and delete their posteriors, which requests recompute."""
    seen_digests, dismissed = (
        get_seen_digests(visitor_ids, digest_function),
        get_dismissed_digests(visitor_ids),
    )
    rows = Visitor.objects.filter(pk__in=visitor_ids).values_list("pk", "seen", "dismissed")
    for pk, seen, stored_dismissed in rows:
        if not (
            has_exact_digests(seen, seen_digests[pk])
            and has_exact_digests(stored_dismissed, dismissed[pk])
        ):
            _repair_digests(Visitor(pk=pk))
    with throttled_transaction():
        for model in Posterior, CachedRanking:
            model.objects.filter(visitor__in=visitor_ids).delete()


def _repair_digests(visitor: Visitor) -> None:
    """Recompute the digests under the lock, as the visitor may be active or erased."""
    with suppress(Refusal), transaction.atomic():
        lock_visitor(visitor)
        Visitor.objects.filter(pk=visitor.pk).update(
            seen="".join(get_seen_digests([visitor.pk])[visitor.pk]),
            dismissed="".join(get_dismissed_digests([visitor.pk])[visitor.pk]),
        )


def _mark_stale(visitor_ids: list[int]) -> None:
    with throttled_transaction():
        Visitor.objects.filter(pk__in=visitor_ids).update(processed_revision=0)
        Constraint.objects.filter(visitor__in=visitor_ids).delete()
        # A visitor whose updates kept failing would otherwise back off for hours.
        UpdateLease.objects.filter(pk__in=visitor_ids).delete()


def _run_updates(output: OutputWrapper, seconds: float) -> int:
    stale_visitors = Visitor.objects.stale()
    failure_count, deadline = 0, time.monotonic() + seconds
    for visitor_id in chain.from_iterable(
        _iterate_with_progress(output, "Updating", stale_visitors)
    ):
        if time.monotonic() >= deadline:
            write_line(
                output,
                f"Updates: {stale_visitors.count():,} are left to the site's background work.",
            )
            return failure_count
        failure_count += not _try_call(partial(posteriors.update_posterior, visitor_id))
    write_line(output, "Updates: all have run.")
    return failure_count


def _try_call(function: Callable[[], object]) -> bool:
    """Call `function`, and return whether it succeeded."""
    with failures.capture_errors("Rebuilding"):
        function()
        return True
    return False


def _rebuild_bases(catalogue: Catalogue, output: OutputWrapper) -> int:
    """Rewrite the bases in use, and return how many lost ones the current basis replaced.

    A basis of items that have since changed cannot be recomputed.
    """
    slates = Slate.objects.filter(catalogue=catalogue.name).exclude(kind__in=Slate.EXTERNAL_KINDS)
    substitute_count = 0
    scope_versions = sorted(slates.values_list("scope", "basis_version").distinct())
    progress = create_progress_bar(output, "Bases", len(scope_versions), "bases")
    for scope, version in scope_versions:
        try:
            basis = get_serving_context(catalogue, scope).item_index.basis
        except Refusal:
            basis = _build_basis_from_slate(
                catalogue, slates.filter(scope=scope).latest("created_at")
            )
        is_lost = version != basis.version and not _try_call(
            partial(load_basis.__wrapped__, version)
        )
        substitute_count += is_lost
        for name in (basis.version, version) if is_lost else (basis.version,):
            if not StoredBasis.objects.filter(pk=name).update(definition=basis.to_json()):
                StoredBasis.objects.get_or_create(pk=name, defaults={"definition": basis.to_json})
        progress.update()
    progress.close()
    load_basis.cache_clear()
    return substitute_count


def _build_basis_from_slate(catalogue: Catalogue, slate: Slate) -> Basis:
    """Return a basis for a scope that the host has removed."""
    return ItemIndex(
        catalogue.get_features(), Items(slate.items, slate.features), slate.scope
    ).basis


def _reset_populations(catalogue: Catalogue) -> None:
    """Deactivate unpinned versions and delete corrupt ones, as a fit starts from the active one."""
    state, _ = CatalogueState.objects.get_or_create(name=catalogue.name)
    versions = Population.objects.filter(catalogue=catalogue.name)
    corrupt_versions = [
        version
        for version, strategy in list(versions.values_list("pk", "strategy"))
        if not _try_call(partial(load_strategy, strategy, version))
    ]
    pinned_strategies = PopulationPin.objects.filter(catalogue=catalogue.name).values_list(
        "strategy", flat=True
    )
    for strategy, version in state.live_populations.items():
        if strategy not in pinned_strategies or version in corrupt_versions:
            population_versions.activate_population(catalogue.name, strategy, 0)
    versions.filter(pk__in=corrupt_versions).delete()
