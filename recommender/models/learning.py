"""Data that is derived from the event log and the hosts' catalogues."""

from django.db import models
from django.utils import timezone

from recommender.engine.strategies.base import SamplingMode
from recommender.models.tracking import Slate
from recommender.models.visitors import Visitor


class Basis(models.Model):
    """The immutable feature encoding that a posterior's weights refer to."""

    version = models.CharField(max_length=20, primary_key=True)
    created_at = models.DateTimeField(default=timezone.now)
    definition = models.JSONField()

    class Meta:
        verbose_name_plural = "bases"

    def __str__(self) -> str:
        return self.version


class Population(models.Model):
    """A strategy's parameters, fitted on all visitors. The id is the version."""

    catalogue = models.CharField(max_length=100)
    strategy = models.CharField(max_length=100)
    created_at = models.DateTimeField(default=timezone.now)
    visitor_count = models.PositiveIntegerField(help_text="How many it was fitted on.")
    parameters = models.JSONField()
    # The highest visitor id before the fit, and the sum of the ids up to it. An erasure changes
    # that sum, whichever code path deleted the visitor. Null in rows from 0.3 or earlier.
    max_visitor_id = models.BigIntegerField(null=True, editable=False)
    visitor_id_sum = models.BigIntegerField(null=True, editable=False)
    expires_at = models.DateTimeField(
        null=True, editable=False, help_text="Set once a visitor is erased after the fit began."
    )

    def __str__(self) -> str:
        return f"Population {self.pk}"


class Constraint(models.Model):
    """The pairwise preferences that one choice implies, each with its current weight."""

    class Status(models.TextChoices):
        ACTIVE = "active"
        DOWN_WEIGHTED = "down-weighted", "Down-weighted"
        DROPPED = "dropped"
        EXPIRED = "expired", "Too old to count"

    slate = models.OneToOneField(Slate, models.CASCADE, primary_key=True)
    visitor = models.ForeignKey(Visitor, models.CASCADE, related_name="constraints")
    pairs = models.JSONField(help_text="Preferred key, other key, and a weight from 0 to 1.")
    status = models.CharField(max_length=20, choices=Status)

    def __str__(self) -> str:
        return f"Constraint {self.pk.hex[:8]}"


class Posterior(models.Model):
    """A visitor's posterior draws and shortlist, for one scope and strategy."""

    visitor = models.ForeignKey(Visitor, models.CASCADE, related_name="posteriors", db_index=False)
    catalogue = models.CharField(max_length=100)
    scope = models.CharField(max_length=200, blank=True)
    updated_at = models.DateTimeField(default=timezone.now)

    revision = models.PositiveIntegerField()
    strategy = models.CharField(max_length=100)
    basis_version = models.CharField(max_length=20)
    population_version = models.PositiveBigIntegerField(default=0)
    state_version = models.BigIntegerField(editable=False)
    sampling_mode = models.PositiveSmallIntegerField(
        choices=[(e.value, e.name.lower()) for e in SamplingMode]
    )

    choice_count = models.PositiveIntegerField()
    draws = models.BinaryField()
    ratings = models.JSONField(default=list, editable=False)
    label_weights = models.JSONField(default=list, editable=False)
    ess = models.FloatField("ESS", null=True, blank=True)
    rhat = models.FloatField("R-hat", null=True, blank=True)
    shortlist = models.BinaryField()
    # The shortlist's row indices are valid for one items version and one set of filters.
    shortlist_key = models.CharField(max_length=16, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["visitor", "catalogue", "scope", "strategy"], name="one_posterior_each"
            )
        ]

    def __str__(self) -> str:
        return f"Posterior {self.pk}"


class CachedRanking(models.Model):
    """A search's frozen result order, which keeps its pages stable."""

    visitor = models.ForeignKey(Visitor, models.CASCADE, related_name="cached_rankings")
    created_at = models.DateTimeField(default=timezone.now)
    fingerprint = models.CharField(max_length=16)
    revision = models.PositiveIntegerField()
    rows = models.BinaryField()

    def __str__(self) -> str:
        return f"Cached ranking {self.pk}"


class PopulationPin(models.Model):
    """A marker that staff chose the active population, so that no refit replaces it."""

    catalogue = models.CharField(max_length=100)
    strategy = models.CharField(max_length=100)
    pinned_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = []
        constraints = [
            models.UniqueConstraint(fields=["catalogue", "strategy"], name="one_pin_each")
        ]

    def __str__(self) -> str:
        return f"Pin of {self.strategy}"


class CoViewedItems(models.Model):
    """The items that an item's viewers also viewed, as of the last fit."""

    catalogue = models.CharField(max_length=100)
    item = models.CharField(max_length=200)
    keys = models.JSONField(help_text="The closest first.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["catalogue", "item"], name="co_viewed_once")]

    def __str__(self) -> str:
        return f"Co-viewed items of {self.item}"
