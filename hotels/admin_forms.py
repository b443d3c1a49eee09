"""The admin's forms for hotels, destinations and room types. None relabels a price silently."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, Q, QuerySet

from hotels.importing.parsers.lists import to_amenities, to_photos
from hotels.models import Hotel, Rate, RoomType
from recommender.host import VersionedForm
from recommender.tables.errors import RowError


def has_prices(hotels: QuerySet[Hotel]) -> bool:
    """Return whether any of `hotels` has a base price, a priced night or a room type."""
    rates = Rate.objects.filter(hotel=OuterRef("pk"), price__isnull=False)
    rooms = RoomType.objects.filter(hotel=OuterRef("pk"))
    return hotels.filter(Q(price__isnull=False) | Exists(rates) | Exists(rooms)).exists()


class CurrencyCheckedForm(VersionedForm):
    """A form whose edit can change the currency of stored amounts."""

    relabel_prices = forms.BooleanField(
        label="Correct the currency only",
        required=False,
        help_text="Tick it if the currency changes and the amounts are already in the new one.",
    )

    def check_currency_change(self, field: str, old_currency: str, new_currency: str) -> None:
        """Add an error to `field` if the stored amounts would lose or change their currency."""
        if not new_currency:
            self.add_error(field, f"There are prices in {old_currency}, which need a currency.")
        elif old_currency not in ("", new_currency) and not self.cleaned_data["relabel_prices"]:
            self.add_error(
                field,
                f"Prices are not converted: 100 {old_currency} would become 100 {new_currency}. "
                "If that is right, tick “Correct the currency only”.",
            )


class DestinationForm(CurrencyCheckedForm):
    """Protects the currency of a destination that has prices."""

    def clean(self) -> Any:
        destination, currency = self.instance, self.cleaned_data.get("currency")
        if destination.pk and currency not in (None, destination.currency):
            # A region's currency labels no price of its cities, but is needed to compare them.
            hotels = Hotel.objects.filter_destinations([destination])
            if has_prices(destination.hotels.all() if currency else hotels):
                self.check_currency_change("currency", destination.currency, currency or "")
        return super().clean()


class RoomTypeForm(CurrencyCheckedForm):
    """Protects the currency of a room type that moves to another hotel."""

    def clean(self) -> Any:
        if self.instance.pk and (hotel := self.cleaned_data.get("hotel")):
            old_currency = self.instance.hotel.destination.currency
            if old_currency != hotel.destination.currency:
                self.check_currency_change("hotel", old_currency, hotel.destination.currency)
        return super().clean()


class ListField(forms.CharField):
    """A list with one item on each line, parsed by one of the importer's parsers."""

    widget = forms.Textarea({"rows": 5})

    def __init__(self, parse: Any, help_text: str) -> None:
        super().__init__(required=False, help_text=help_text)
        self.parse = parse

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else "NA" if value is None else value

    def clean(self, value: Any) -> Any:
        try:
            return self.parse(super().clean(value))
        except RowError as error:
            raise ValidationError(f"This list {error}.") from None

    def has_changed(self, initial: Any, data: Any) -> bool:
        return str(self.prepare_value(initial)).split() != (data or "").split()


class HotelForm(CurrencyCheckedForm):
    """Edits the JSON list fields as lines of text."""

    amenities = ListField(to_amenities, "One a line. NA means unknown.")
    photos = ListField(to_photos, "One http or https address a line.")

    def clean(self) -> Any:
        hotel, destination = self.instance, self.cleaned_data.get("destination")
        is_moved = hotel.pk and destination and destination.currency != hotel.destination.currency
        if is_moved and destination and has_prices(Hotel.objects.filter(pk=hotel.pk)):
            self.check_currency_change(
                "destination", hotel.destination.currency, destination.currency
            )
        return super().clean()
