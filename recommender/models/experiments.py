"""Online experiments."""

from datetime import datetime, timedelta
from typing import Self

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils import timezone

PROVISIONAL_KEY = "provisional"
"""In the results of an ended experiment, until its attribution window closes."""


class ExperimentQuerySet(models.QuerySet["Experiment"]):
    """Filters on experiments."""

    def unfinished(self) -> Self:
        """Return the experiments whose results can still change, and so need the event log."""
        return self.filter(
            models.Q(ended_at=None)
            | models.Q(results__isnull=True)
            | models.Q(results__has_key=PROVISIONAL_KEY)
        )


class Experiment(models.Model):
    """A comparison of two arms. An arm is a strategy's name, or a sort such as "sort:-rating"."""

    class Design(models.TextChoices):
        AB = "ab", "A/B: each visitor gets one arm"
        INTERLEAVING = "interleaving", "Interleaving: each slate is drafted by both arms"

    class Metric(models.TextChoices):
        """Except for revenue, the values are members of `Event.Type`."""

        CLICK = "click", "clicks"
        BOOK_CLICK = "book_click", "book clicks"
        BOOKING = "booking", "confirmed bookings"
        REVENUE = "revenue", "revenue"

    catalogue = models.CharField(max_length=100)
    name = models.CharField(max_length=200)
    design = models.CharField(max_length=20, choices=Design, default=Design.AB)
    arm_a = models.CharField("arm A", max_length=100, help_text="What you had.")
    arm_b = models.CharField("arm B", max_length=100, help_text="What may be better.")
    primary_metric = models.CharField(
        max_length=20,
        choices=Metric,
        default=Metric.CLICK,
        help_text="The one measure that names the winner. A rarer one needs many more visitors.",
    )
    currency = models.CharField(
        max_length=3,
        blank=True,
        validators=[RegexValidator(r"^[A-Z]{3}\Z", "Use three capital letters, such as EUR.")],
        help_text="Revenue counts only bookings in this currency. If empty, in the commonest one.",
    )
    traffic_percent = models.PositiveSmallIntegerField(
        "share of traffic, %",
        default=100,
        validators=[MinValueValidator(1), MaxValueValidator(100)],
        help_text="Other visitors get arm A, and are not measured. You can raise it later.",
    )
    attribution_days = models.PositiveSmallIntegerField(
        "attribution window, days",
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(90)],
        help_text="A booking counts for this long after a list, even after the end. "
        "If empty, every booking counts until the end.",
    )
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)
    results = models.JSONField(null=True, blank=True, editable=False)

    objects = ExperimentQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["catalogue"],
                condition=models.Q(ended_at=None),
                name="one_experiment_at_a_time",
                violation_error_message="End the running experiment first.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.primary_metric == self.Metric.REVENUE and not self.currency:
            raise ValidationError({"currency": "Revenue needs a currency, such as EUR."})
        if Experiment.objects.filter(pk=self.pk, traffic_percent__gt=self.traffic_percent).exists():
            message = "It can only rise, or visitors would change arms. End the experiment instead."
            raise ValidationError({"traffic_percent": message})

    @property
    def attribution_ends_at(self) -> datetime | None:
        """The time of the last booking that can count, or None while the experiment runs."""
        return self.ended_at and self.ended_at + timedelta(self.attribution_days or 0)

    @property
    def has_final_results(self) -> bool:
        return bool(self.ended_at and self.results and PROVISIONAL_KEY not in self.results)

    @property
    def interleaves(self) -> bool:
        return self.design == self.Design.INTERLEAVING

    @property
    def arms(self) -> dict[str, str]:
        return {"A": self.arm_a, "B": self.arm_b}
