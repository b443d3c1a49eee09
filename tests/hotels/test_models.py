"""Validation of destinations and hotels."""

import pytest
from django.core.exceptions import ValidationError

from hotels.models import Destination, Hotel, slugify_destination


@pytest.fixture
def city(db):
    region = Destination.objects.create(name="Savoie", slug="savoie", currency="EUR")
    return Destination.objects.create(name="Aix", slug="aix", currency="EUR", region=region)


def test_spelling_variants_share_a_slug():
    assert {slugify_destination(name) for name in ("Zürich", "ZURICH ", "zurich")} == {"zurich"}
    assert slugify_destination("東京") == "東京"


@pytest.mark.parametrize(
    "fields",
    [
        {"booking_url": "javascript:alert(1)"},
        {"photos": ["ftp://a.example/1.jpg"]},
        {"photos": "https://a.example/1.jpg"},
        {"amenities": "wifi"},
        {"latitude": 45},
        {"price": 0},
    ],
)
def test_invalid_hotel_is_rejected(city, fields):
    hotel = {"external_id": "1", "name": "Inn", "destination": city}
    Hotel(**hotel).full_clean()
    with pytest.raises(ValidationError):
        Hotel(**hotel, **fields).full_clean()


def test_city_may_use_another_currency_than_its_region(city):
    city.currency = "CHF"
    city.full_clean()
    assert city.region.currency == "EUR"


def test_regions_do_not_nest(city):
    with pytest.raises(ValidationError, match="cannot lie in a region"):
        Destination(name="Port", slug="port", currency="EUR", region=city).full_clean()
