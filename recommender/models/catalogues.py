"""Catalogue versions and business rules. Every process detects a change at its next request."""

import time
from collections.abc import Collection
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models, transaction
from django.db.models.functions import Greatest
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver
from django.utils import timezone

from recommender.models.experiments import Experiment


class CatalogueState(models.Model):
    """The one row that a request reads to validate its process's caches."""

    name = models.CharField(max_length=100, primary_key=True)
    items_version = models.BigIntegerField(default=0, help_text="Rises when the items change.")
    state_version = models.BigIntegerField(
        default=0, help_text="Rises with a new population, rule or experiment."
    )
    live_populations = models.JSONField(default=dict, help_text="A version for each strategy.")
    fit_started_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name

    @classmethod
    def advance(cls, name: str, **changes: Any) -> None:
        """Increase `state_version`, and apply `changes` to the row."""
        cls.objects.get_or_create(name=name)
        cls.objects.filter(name=name).update(state_version=_increase("state_version"), **changes)

    @classmethod
    @transaction.atomic(savepoint=False)
    def advance_items(
        cls, name: str, scopes: Collection[str] | None, *, overrides_only: bool = False
    ) -> None:
        """Increase `items_version`, and assign it to `scopes`. None stands for all scopes.

        The update locks the row, so versions increase in commit order.
        """
        cls.objects.get_or_create(name=name)
        changes = {"items_version": _increase("items_version")}
        if scopes is None and not overrides_only:
            changes["state_version"] = _increase("state_version")
        cls.objects.filter(name=name).update(**changes)
        version = cls.objects.values_list("items_version", flat=True).get(name=name)
        field = "overrides_version" if overrides_only else "items_version"
        ScopeVersion.objects.bulk_create(
            [
                ScopeVersion(catalogue=name, scope=scope, **{field: version})
                for scope in ([ScopeVersion.ALL_SCOPES] if scopes is None else set(scopes))
            ],
            update_conflicts=True,
            unique_fields=["catalogue", "scope"],
            update_fields=[field],
        )


def _increase(field: str) -> Greatest:
    """Return the next version. A plain counter would repeat after a rollback or a restore."""
    return Greatest(models.F(field) + 1, time.time_ns() // 1000)


class ScopeVersion(models.Model):
    """The values of `CatalogueState.items_version` at which a scope last changed."""

    ALL_SCOPES = "*"
    """The `scope` of the row whose versions are a lower bound for every scope."""

    catalogue = models.CharField(max_length=100)
    scope = models.CharField(max_length=200, blank=True)
    items_version = models.BigIntegerField(default=0)
    overrides_version = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["catalogue", "scope"], name="unique_scope_version")
        ]

    def __str__(self) -> str:
        return f"{self.catalogue}: {self.scope}"


VALID_YEARS = range(2000, 3000)
"""The end of 9999 can be 10000 in UTC, which PostgreSQL stores and no request could then read."""


class Rule(models.Model):
    """A boost, pin or block of one item, for a period."""

    class Action(models.TextChoices):
        BOOST = "boost"
        PIN = "pin"
        BLOCK = "block"

    catalogue = models.CharField(max_length=100)
    action = models.CharField(max_length=10, choices=Action)
    item = models.CharField(max_length=200)
    scope = models.CharField(max_length=200, blank=True, help_text="Empty for everywhere.")
    starts_at = models.DateTimeField(default=timezone.now)
    ends_at = models.DateTimeField(null=True, blank=True, help_text="Empty for no end.")
    position = models.PositiveSmallIntegerField(
        default=1, validators=[MinValueValidator(1)], help_text="Where a pin goes. 1 is the top."
    )
    factor = models.PositiveSmallIntegerField(
        default=10,
        validators=[MinValueValidator(2)],
        help_text="A boost divides the item's rank by this: 10 takes 40th to 4th.",
    )

    title = ""
    """The item's title, which the admin fetches from the host."""

    def __str__(self) -> str:
        return f"{self.get_action_display()} {self.title or self.item}"

    def clean(self) -> None:
        for field in ("starts_at", "ends_at"):
            if (timestamp := getattr(self, field)) and timestamp.year not in VALID_YEARS:
                raise ValidationError(
                    {field: f"Give a year from {VALID_YEARS[0]} to {VALID_YEARS[-1]}."}
                )
        if self.starts_at and self.ends_at and self.ends_at <= self.starts_at:
            raise ValidationError({"ends_at": "The end must come after the start."})


@receiver([post_save, post_delete], sender=Experiment)
@receiver([post_save, post_delete], sender=Rule)
def advance_state_version(instance: Experiment | Rule, **_: Any) -> None:
    CatalogueState.advance(instance.catalogue)
