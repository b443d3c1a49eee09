"""Nightly rates."""

from django.db import models

from hotels.models.hotels import Hotel


class Rate(models.Model):
    """One night that differs from the hotel's base price."""

    hotel = models.ForeignKey(Hotel, models.CASCADE, related_name="rates", db_index=False)
    night = models.DateField()
    price = models.DecimalField(
        max_digits=12, decimal_places=2, null=True, blank=True, help_text="Empty when closed."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["hotel", "night"], name="one_rate_a_night")]
        # A covering index for reading one night's prices.
        indexes = [models.Index(fields=["night", "hotel", "price"], name="prices_by_night")]

    def __str__(self) -> str:
        return f"{self.hotel_id} on {self.night}"
