"""Room types and their nightly rates."""

from decimal import Decimal

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models

from hotels.models.hotels import Hotel
from hotels.models.validators import MAX_PARTY, build_range_validators

MAX_ROOM_TEXT_LENGTH = 200


class RoomType(models.Model):
    """A kind of room and its terms. The same room on other terms is another room type."""

    hotel = models.ForeignKey(Hotel, models.CASCADE, related_name="room_types", db_index=False)
    code = models.CharField(
        max_length=MAX_ROOM_TEXT_LENGTH, help_text="Your own id, unique within the hotel."
    )
    name = models.CharField(max_length=MAX_ROOM_TEXT_LENGTH)
    capacity = models.PositiveSmallIntegerField(
        validators=build_range_validators(1, MAX_PARTY), help_text="Adults and children."
    )
    breakfast = models.BooleanField("breakfast included", default=False)
    free_cancellation = models.BooleanField(default=False)
    price = models.DecimalField(
        "base price",
        max_digits=12,
        decimal_places=2,
        null=True,
        blank=True,
        validators=[MinValueValidator(Decimal("0.01"))],
        help_text="For a night that has no rate. If empty, such a night is not on sale.",
    )
    retired = models.BooleanField(default=False, help_text="Not on sale. Its rates are kept.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["hotel", "code"], name="unique_room_code")]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.price and self.hotel_id and not self.hotel.destination.currency:
            raise ValidationError({"price": f"Give {self.hotel.destination} a currency first."})


class RoomRateBlock(models.Model):
    """One night's rates for a range of room type ids. See `hotels.pricing.room_rates`."""

    block = models.BigIntegerField()
    night = models.IntegerField(help_text="The date's ordinal.")
    format = models.PositiveSmallIntegerField()
    rates = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["block", "night"], name="unique_rate_block")]

    def __str__(self) -> str:
        return f"Block {self.block}, night {self.night}"
