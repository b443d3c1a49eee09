"""Daily totals, which outlive the event log, and the checkpoints of their aggregation."""

from django.db import models

from recommender.models.tracking import Event, Slate
from recommender.models.visitors import Visitor


class DailyTotal(models.Model):
    """One day's impressions and outcomes, with no visitor's id."""

    class Facet(models.TextChoices):
        ALL = "all"
        POSITION = "position"
        EARLIER_CLICKS = "earlier"
        FALLBACK = "fallback"

    catalogue = models.CharField(max_length=100)
    simulated = models.BooleanField()
    day = models.DateField()
    kind = models.CharField(max_length=10, choices=Slate.Kind)
    strategy = models.CharField(max_length=100)
    facet = models.CharField(max_length=10, choices=Facet)
    value = models.TextField()
    shown = models.BigIntegerField(help_text="Slates, or items if the facet is the position.")
    clicked = models.BigIntegerField()
    book_clicked = models.BigIntegerField()
    booked = models.BigIntegerField()

    class Meta:
        verbose_name = verbose_name_plural = "dashboard"
        default_permissions = ["view"]
        constraints = [
            models.UniqueConstraint(
                fields=["catalogue", "simulated", "day", "kind", "strategy", "facet", "value"],
                name="one_total_each",
            )
        ]

    def __str__(self) -> str:
        return f"Total of {self.day}"


class DailyRevenue(models.Model):
    """One day's bookings in one currency, with no visitor's id."""

    catalogue = models.CharField(max_length=100)
    simulated = models.BooleanField()
    day = models.DateField()
    currency = models.CharField(max_length=3, blank=True)
    booking_count = models.BigIntegerField()
    value = models.FloatField()

    class Meta:
        default_permissions = []
        constraints = [
            models.UniqueConstraint(
                fields=["catalogue", "simulated", "day", "currency"], name="unique_daily_revenue"
            )
        ]

    def __str__(self) -> str:
        return f"Revenue of {self.day}"


class BookingRollup(models.Model):
    """Marks a booking that `DailyRevenue` includes."""

    event = models.OneToOneField(
        Event, models.CASCADE, primary_key=True, related_name="revenue_rollup"
    )

    class Meta:
        default_permissions = []

    def __str__(self) -> str:
        return f"Rollup of booking {self.pk.hex[:8]}"


class ShownItem(models.Model):
    """The last day on which an item was in a slate."""

    catalogue = models.CharField(max_length=100)
    simulated = models.BooleanField()
    item = models.CharField(max_length=200)
    last_day = models.DateField()

    class Meta:
        default_permissions = []
        constraints = [
            models.UniqueConstraint(fields=["catalogue", "simulated", "item"], name="shown_once")
        ]

    def __str__(self) -> str:
        return self.item


class SlateRollup(models.Model):
    """A slate's contribution to the totals, so that a later change adds only the delta."""

    slate = models.OneToOneField(Slate, models.CASCADE, primary_key=True, related_name="counted")
    day = models.DateField()
    earlier_clicks = models.PositiveSmallIntegerField()
    outcomes = models.JSONField(help_text="The positions that led to each outcome.")

    class Meta:
        default_permissions = []

    def __str__(self) -> str:
        return f"Rollup of slate {self.pk.hex[:8]}"


class VisitorCheckpoint(models.Model):
    """A visitor's revision and slate count at their last aggregation."""

    visitor = models.OneToOneField(
        Visitor, models.CASCADE, primary_key=True, related_name="counted"
    )
    revision = models.PositiveIntegerField()
    slates = models.PositiveIntegerField()
    active_at = models.DateTimeField(
        null=True, blank=True, help_text="The last of their slates and events that have expired."
    )

    class Meta:
        default_permissions = []

    def __str__(self) -> str:
        return f"Checkpoint of visitor {self.pk}"


class RollupState(models.Model):
    """The time and catalogue size of the last complete aggregation."""

    catalogue = models.CharField(max_length=100, primary_key=True)
    as_of = models.DateTimeField(help_text="When the last refresh that finished began.")
    items_version = models.BigIntegerField(help_text="Of the items, when they were last counted.")
    items = models.PositiveIntegerField()

    class Meta:
        default_permissions = []

    def __str__(self) -> str:
        return f"Totals as of {self.as_of}"
