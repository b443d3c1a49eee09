"""Fitting of population models on all visitors' histories."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache

from django.db import transaction
from django.db.models import Exists, OuterRef, Subquery
from django.utils import timezone

from recommender.candidates.assignment import get_serving_config
from recommender.candidates.context import ServingContext, get_recorded_context
from recommender.catalogues.base import Catalogue
from recommender.catalogues.registry import CATALOGUES
from recommender.engine.candidates.filters import Search
from recommender.engine.strategies import baselines
from recommender.engine.strategies.base import (
    PopulationParameters,
    Strategy,
    VisitorHistory,
    is_rating_based,
)
from recommender.engine.taste.strategy import TasteStrategy
from recommender.exceptions import Refusal
from recommender.learning import posteriors
from recommender.learning.click_training import ClickModelFit, fit_site_click_model
from recommender.learning.co_viewed import fit_co_viewed_items
from recommender.learning.population_versions import (
    MIN_AGGREGATE_VISITORS,
    activate_population,
    compute_visitor_checksum,
    delete_versions,
    find_expired_versions,
    lock_active_versions,
)
from recommender.models import (
    CatalogueState,
    CoViewedItems,
    Event,
    Experiment,
    ImportedRating,
    ItemEventCount,
    Population,
    PopulationPin,
    Slate,
    Visitor,
)
from recommender.tracking.history import load_choices
from recommender.tracking.ratings import load_imported_histories

MAX_VISITORS = 2000
"""Clusters use this many recent visitors, as more barely improve them. The click model uses all."""
MAX_ITEMS = 150_000
"""A fit holds its visitors' scopes in memory, and loads no further scope past this item count."""
MAX_VERSIONS = 50
REFIT_AFTER = timedelta(hours=1)


def fit_population(catalogue: Catalogue) -> Population | None:
    """Fit the catalogue's strategy, and return the new version, or None if it is no better.

    The version becomes active unless staff have pinned another. The arms of a running experiment
    are fitted too. Expired versions are deleted afterwards, even if the fit fails, so that
    requests use them until their replacements exist.
    """
    # Read first, as a fit also starts from the active version, which may be trained on them.
    had_simulated = _has_simulated_visitors()
    # Before the expiry check, so that no erasure falls between the two.
    checksum = compute_visitor_checksum()
    expired_ids = find_expired_versions()
    try:
        fit_co_viewed_items(catalogue)
        state, _ = CatalogueState.objects.get_or_create(name=catalogue.name)
        serving_config = get_serving_config(catalogue, state)
        get_click_fit = cache(lambda: fit_site_click_model(catalogue))

        def fit_by_name(name: str) -> Population | None:
            loaded = serving_config.get_strategy(name)
            if loaded.population_version in expired_ids:
                return _fit_strategy(
                    catalogue, type(loaded.strategy)(), get_click_fit, had_simulated, checksum, None
                )
            # A warm start carries the previous version's training data over, and so its expiry.
            previous = Population.objects.filter(pk=loaded.population_version)
            expires_at = previous.values_list("expires_at", flat=True).first()
            return _fit_strategy(
                catalogue, loaded.strategy, get_click_fit, had_simulated, checksum, expires_at
            )

        if experiment := serving_config.get_running_experiment():
            for name in {experiment.arm_a, experiment.arm_b} - {catalogue.strategy_name}:
                if not name.startswith(baselines.SORT_PREFIX):
                    fit_by_name(name)
        return fit_by_name(catalogue.strategy_name)
    finally:
        delete_versions(Population.objects.filter(catalogue=catalogue.name, pk__in=expired_ids))


def purge_erased_visitors() -> None:
    """Delete expired versions and recompute co-viewed items, refitting where one was active.

    This also covers catalogues and strategies that are no longer in use.
    """
    expired = Population.objects.filter(pk__in=find_expired_versions())
    CoViewedItems.objects.exclude(catalogue__in=list(CATALOGUES)).delete()
    try:
        for catalogue in CATALOGUES.values():
            states = CatalogueState.objects.filter(name=catalogue.name)
            active_versions = states.values_list("live_populations", flat=True).first() or {}
            if expired.filter(pk__in=list(active_versions.values())).exists():
                states.update(fit_started_at=timezone.now())
                fit_population(catalogue)
            elif CoViewedItems.objects.filter(catalogue=catalogue.name).exists():
                fit_co_viewed_items(catalogue)
    finally:
        delete_versions(expired)


def _has_simulated_visitors() -> bool:
    return Visitor.objects.filter(simulated=True).exists()


def _fit_strategy(
    catalogue: Catalogue,
    strategy: Strategy,
    get_click_fit: Callable[[], ClickModelFit | None],
    had_simulated: bool,
    checksum: tuple[int, int],
    expires_at: datetime | None,
) -> Population | None:
    """Fit `strategy`, store the version, activate it unless one is pinned, and prune old ones."""
    name = strategy.name
    parameters, visitor_count = _fit_parameters(catalogue, strategy, get_click_fit)
    if parameters is None:
        return None
    key = {"catalogue": catalogue.name, "strategy": name}
    with transaction.atomic():
        active_version = lock_active_versions(catalogue.name).get(name, 0)
        # Under the lock, which an import that removes simulated visitors holds until it commits.
        if _has_simulated_visitors():
            parameters = parameters | {"simulated": True}
        elif had_simulated:
            return None  # They were removed during the fit, with every model trained on them.
        is_aggregate = visitor_count >= MIN_AGGREGATE_VISITORS and not parameters.get("personal")
        population = Population.objects.create(
            **key,
            visitor_count=visitor_count,
            parameters=parameters,
            max_visitor_id=checksum[0],
            visitor_id_sum=checksum[1],
            expires_at=expires_at if is_aggregate or expires_at is None else timezone.now(),
        )
        if not PopulationPin.objects.filter(**key).exists():
            activate_population(catalogue.name, name, population.pk)
        versions = Population.objects.filter(**key)
        max_versions = 2 if parameters.get("personal") else MAX_VERSIONS
        min_retained_id = min(versions.order_by("-pk").values_list("pk", flat=True)[:max_versions])
        # A request may be about to load the previously active version.
        versions.filter(pk__lt=min_retained_id).exclude(pk=active_version).only("pk").delete()
    return population


def _fit_parameters(
    catalogue: Catalogue, strategy: Strategy, get_click_fit: Callable[[], ClickModelFit | None]
) -> tuple[PopulationParameters | None, int]:
    """Return new parameters, if any, and the number of visitors that they were fitted on.

    A click model is fitted first, and is returned even if the clusters do not improve.
    """
    parameters, visitor_count, lists_since = None, 0, None
    if isinstance(strategy, TasteStrategy) and (click_fit := get_click_fit()):
        model, visitor_count, lists_since = click_fit
        parameters = strategy.merge_click_model(model)
        strategy = type(strategy)(parameters)
    histories = _load_histories(catalogue, strategy.name)
    if is_rating_based(strategy):
        histories = [*load_imported_histories(catalogue), *histories]
    if histories:
        parameters = strategy.fit(histories, posteriors.create_rng()) or parameters
    if parameters is not None:
        # These describe one fit, so they are not inherited from the previous version.
        parameters = {k: v for k, v in parameters.items() if k not in ("simulated", "lists_since")}
        if lists_since:
            parameters["lists_since"] = lists_since.isoformat(timespec="seconds")
    return parameters, max(visitor_count, len(histories))


def fit_due_populations() -> None:
    """Fit each catalogue whose periodic fit is due."""
    for catalogue in filter(_acquire_fit_lease, CATALOGUES.values()):
        fit_population(catalogue)


def _acquire_fit_lease(catalogue: Catalogue) -> bool:
    """Return whether a periodic fit is due. Of concurrent callers, only one gets True."""
    state, _ = CatalogueState.objects.get_or_create(name=catalogue.name)
    now, events = timezone.now(), Event.objects.filter(catalogue=catalogue.name)
    last_fit_time = state.fit_started_at
    # An experiment's arms must not wait an hour for their first fit.
    experiments = Experiment.objects.filter(catalogue=catalogue.name, started_at__lte=now)
    if last_fit_time and not experiments.filter(started_at__gt=last_fit_time).exists():
        if now - last_fit_time < REFIT_AFTER:
            return False
        events = events.filter(created_at__gte=last_fit_time)
    unchanged_state = CatalogueState.objects.filter(
        name=catalogue.name, fit_started_at=last_fit_time
    )
    # An import clears the time of the last fit. Retention may have reduced its events to counts.
    has_imported_data = not last_fit_time and any(
        model._default_manager.filter(catalogue=catalogue.name).exists()
        for model in (ImportedRating, ItemEventCount)
    )
    return (has_imported_data or events.exists()) and bool(
        unchanged_state.update(fit_started_at=now)
    )


def _load_histories(catalogue: Catalogue, strategy: str) -> list[VisitorHistory]:
    """Return the training histories by visitor id, preferring scopes with the most visitors."""
    events = Event.objects.filter(catalogue=catalogue.name, undone=False, visitor=OuterRef("pk"))
    events = events.exclude(type=Event.Type.VIEW)
    last_scope = Subquery(events.order_by("-created_at").values("slate__scope")[:1])
    active_visitors = (
        Visitor.objects.filter(Exists(events)).defer("seen").annotate(scope=last_scope)
    )
    visitors_by_scope: dict[str, list[Visitor]] = defaultdict(list)
    for visitor in active_visitors.order_by("-pk")[:MAX_VISITORS]:
        # A listless event has no slate, and so no scope.
        scope = Slate.CATALOGUE_SCOPE if visitor.scope is None else visitor.scope
        visitors_by_scope[scope].append(visitor)
    histories: dict[int, VisitorHistory] = {}
    item_count = 0
    for scope, visitors in sorted(visitors_by_scope.items(), key=lambda entry: -len(entry[1])):
        if item_count >= MAX_ITEMS:
            break
        # The host may have removed the scope since.
        with suppress(Refusal):
            context = get_recorded_context(catalogue, scope).with_strategy(strategy)
            item_count += len(context.item_index)
            histories |= {visitor.pk: _load_history(visitor, context) for visitor in visitors}
    return [histories[pk] for pk in sorted(histories) if histories[pk].choices]


def _load_history(visitor: Visitor, context: ServingContext) -> VisitorHistory:
    posterior = None
    # One corrupt posterior must not stop the fit, which can sample another.
    with suppress(ValueError, EOFError, FloatingPointError):
        posterior, _ = posteriors.load_current_posterior(
            visitor, context, Search(context.scope)
        ) or (
            None,
            None,
        )
    return VisitorHistory(context.item_index, load_choices(visitor.pk, context), posterior)
