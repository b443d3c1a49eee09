"""Hotels."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, Self

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models, transaction
from django.urls import reverse

from hotels.models.destinations import Destination
from hotels.models.validators import (
    MAX_DISTANCE_KM,
    MAX_PARTY,
    MAX_URL_LENGTH,
    build_range_validators,
    validate_amenities,
    validate_photos,
    validate_web_address,
)


class HotelQuerySet(models.QuerySet["Hotel"]):
    """Filters that the catalogue, the pages and the commands share."""

    def filter_destinations(self, destinations: Iterable[Destination]) -> Self:
        """Return the hotels in `destinations`, including those in the cities of a region."""
        ids = [destination.pk for destination in destinations]
        cities = Destination.objects.filter(models.Q(pk__in=ids) | models.Q(region__in=ids))
        return self.filter(destination__in=cities)


class Hotel(models.Model):
    """A hotel. An empty value means unknown, never zero."""

    external_id = models.CharField(max_length=200, unique=True, help_text="The imported file's id.")
    name = models.CharField(max_length=200)
    destination = models.ForeignKey(Destination, models.PROTECT, related_name="hotels")
    district = models.CharField(max_length=100, blank=True)
    address = models.CharField(max_length=500, blank=True, db_default="", default="")
    property_type = models.CharField(
        max_length=100, blank=True, db_default="", default="", help_text="Such as hotel or hostel."
    )
    description = models.TextField(
        max_length=20_000, blank=True, db_default="", default="", help_text="Plain text."
    )
    price = models.DecimalField(
        max_digits=12,
        decimal_places=2,
        null=True,
        blank=True,
        validators=[MinValueValidator(Decimal("0.01"))],
        help_text="For one night, in the destination's currency. A night's rate overrides it.",
    )
    stars = models.FloatField(null=True, blank=True, validators=build_range_validators(0, 5))
    rating = models.FloatField(
        null=True, blank=True, validators=build_range_validators(0, 10), help_text="Out of 10."
    )
    review_count = models.PositiveIntegerField(null=True, blank=True)
    distance_km = models.FloatField(
        null=True,
        blank=True,
        validators=build_range_validators(0, MAX_DISTANCE_KM),
        help_text="From the centre. Leave empty to derive it from the coordinates.",
    )
    # A derived distance follows the centre; one that the operator stated is never overwritten.
    distance_derived = models.BooleanField(default=False, editable=False)
    latitude = models.FloatField(null=True, blank=True, validators=build_range_validators(-90, 90))
    longitude = models.FloatField(
        null=True, blank=True, validators=build_range_validators(-180, 180)
    )
    max_guests = models.PositiveSmallIntegerField(
        null=True, blank=True, validators=build_range_validators(1, MAX_PARTY)
    )
    amenities = models.JSONField(null=True, blank=True, validators=[validate_amenities])
    booking_url = models.CharField(
        "booking address", max_length=MAX_URL_LENGTH, blank=True, validators=[validate_web_address]
    )
    photos = models.JSONField(default=list, blank=True, validators=[validate_photos])
    # Values by `Attribute.key`.
    attributes = models.JSONField(null=True, editable=False)
    has_calendar = models.BooleanField(
        "on sale only for nights that have a rate",
        db_default=False,
        default=False,
        help_text="Otherwise, other nights cost the base price, as an estimate.",
    )
    retired = models.BooleanField(
        default=False, help_text="Hidden from guests. Visitors' history keeps it."
    )
    # A hotel retired for being absent from a file returns with the next file that lists it.
    retired_as_missing = models.BooleanField(default=False, editable=False)
    generated = models.BooleanField(
        default=False, editable=False, help_text="Part of the invented sample catalogue."
    )

    objects = HotelQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(
                fields=["generated"], condition=models.Q(generated=True), name="generated_hotels"
            )
        ]

    def __str__(self) -> str:
        return self.name

    @transaction.atomic(savepoint=False)
    def save(self, **options: Any) -> None:
        """Save atomically with the signal receivers, which lock and compare the stored row."""
        super().save(**options)

    def get_absolute_url(self) -> str:
        return reverse("hotels:hotel", args=[self.pk])

    def clean(self) -> None:
        if (self.latitude is None) != (self.longitude is None):
            raise ValidationError("Give both coordinates, or neither.")
        if self.price and self.destination_id and not self.destination.currency:
            raise ValidationError({"price": f"Give {self.destination} a currency first."})
