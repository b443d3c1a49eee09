"""Stored population versions: activation, pins, and expiry after an erasure."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Max, Q, QuerySet, Sum
from django.utils import timezone

from recommender.exceptions import Refusal
from recommender.models import (
    CatalogueState,
    Population,
    PopulationPin,
    Visitor,
)

MIN_AGGREGATE_VISITORS = 20
"""A version fitted on fewer, or marked "personal", expires as soon as an erasure is detected."""
AGGREGATE_RETENTION = timedelta(days=7)
"""How long any other version outlives an erasure, so that staff can still roll back."""


def is_pinned(population: Population) -> bool:
    """Return whether staff have pinned a version of this population's strategy."""
    return PopulationPin.objects.filter(
        catalogue=population.catalogue, strategy=population.strategy
    ).exists()


@transaction.atomic
def activate_population(catalogue: str, strategy: str, version: int) -> None:
    """Activate `version`, or the strategy's prior for 0. Posteriors are refitted on demand."""
    CatalogueState.advance(
        catalogue, live_populations=lock_active_versions(catalogue) | {strategy: version}
    )


@transaction.atomic
def pin_population(catalogue: str, strategy: str, version: int) -> None:
    """Keep `version` active until `unpin_population`. Fits continue, but are not activated."""
    lock_active_versions(catalogue)
    if version:
        key = Population.objects.filter(catalogue=catalogue, strategy=strategy, pk=version)
        if not (personal_flags := list(key.values_list("parameters__personal", flat=True))):
            raise Refusal("version", "unknown_version", "That version is no longer kept.")
        if personal_flags[0]:
            message = (
                "That version holds single visitors' opinions, which must go soon after they are"
                " erased, so it cannot be held. Serve with no population instead."
            )
            raise Refusal("version", "personal", message)
    PopulationPin.objects.update_or_create(
        catalogue=catalogue, strategy=strategy, defaults={"pinned_at": timezone.now()}
    )
    activate_population(catalogue, strategy, version)


@transaction.atomic
def unpin_population(catalogue: str, strategy: str) -> None:
    """Remove the pin, and make a fit due."""
    PopulationPin.objects.filter(catalogue=catalogue, strategy=strategy).delete()
    CatalogueState.objects.filter(name=catalogue).update(fit_started_at=None)


def lock_active_versions(catalogue: str) -> dict[str, int]:
    """Return each strategy's active version, locked until the transaction ends."""
    state, _ = CatalogueState.objects.select_for_update().get_or_create(name=catalogue)
    return dict(state.live_populations)


def compute_visitor_checksum(max_visitor_id: int | None = None) -> tuple[int, int]:
    """Return the highest visitor id (or `max_visitor_id`), and the sum of the ids up to it."""
    if max_visitor_id is None:
        max_visitor_id = Visitor.objects.aggregate(value=Max("pk", default=0))["value"]
    visitors = Visitor.objects.filter(pk__lte=max_visitor_id)
    return max_visitor_id, int(visitors.aggregate(value=Sum("pk", default=0))["value"])


def find_expired_versions() -> list[int]:
    """Set `expires_at` on versions that predate an erasure, and return the ids that are past it."""
    now = timezone.now()
    is_identifying = Q(parameters__personal=True) | Q(visitor_count__lt=MIN_AGGREGATE_VISITORS)
    unmarked = Population.objects.filter(expires_at=None)
    for max_id, id_sum in set(unmarked.values_list("max_visitor_id", "visitor_id_sum")):
        if (max_id, id_sum) != compute_visitor_checksum(max_id):
            versions = unmarked.filter(max_visitor_id=max_id, visitor_id_sum=id_sum)
            versions.filter(is_identifying).update(expires_at=now)
            versions.update(expires_at=now + AGGREGATE_RETENTION)
    return list(Population.objects.filter(expires_at__lte=now).values_list("pk", flat=True))


def delete_versions(versions: QuerySet[Population]) -> None:
    """Delete `versions`. A strategy whose active version is among them reverts to version 0."""
    for version, catalogue, strategy in list(versions.values_list("pk", "catalogue", "strategy")):
        with transaction.atomic():
            if lock_active_versions(catalogue).get(strategy) == version:
                activate_population(catalogue, strategy, 0)
            Population.objects.filter(pk=version).only("pk").delete()
