"""The generated catalogue."""

import numpy as np
import pytest
from django.db.models import F
from django.utils import timezone

from hotels.demo import create_demo_hotels, generate_hotel_rows
from hotels.importing.distances import refresh_distances
from hotels.importing.storage.upsert import delete_generated_hotels
from hotels.models import Destination, Hotel, Rate
from operations.management.commands.demo import Command


def test_rows_are_deterministic_for_a_seed():
    assert generate_hotel_rows(1, 20) == generate_hotel_rows(1, 20) != generate_hotel_rows(2, 20)


def test_row_distributions_are_plausible_for_paris():
    rows = generate_hotel_rows(7, 5000)
    price, stars, rating = ([row[key] for row in rows] for key in ("price", "stars", "rating"))
    assert np.percentile(price, [25, 50, 75, 99]) == pytest.approx([120, 159, 231, 672], rel=0.15)
    assert np.percentile(rating, [25, 50, 75]) == pytest.approx([8.9, 9.4, 9.8], abs=0.2)
    assert np.corrcoef(np.log(price), stars)[0, 1] > 0.4
    assert len({row["name"] for row in rows}) == len(rows)


def test_only_empty_catalogue_is_filled_and_deletion_is_complete(db):
    assert create_demo_hotels() == Hotel.objects.filter(generated=True).count() == 5720
    assert Hotel.objects.filter(destination__slug="paris").count() == 5000
    Hotel.objects.earliest("price").full_clean()
    assert create_demo_hotels() == 0
    assert refresh_distances(Destination.objects.values_list("pk", flat=True)) == 0
    assert delete_generated_hotels() == 5720
    assert not Destination.objects.exists()


def test_demo_rates_have_weekend_premiums_and_closed_nights(db):
    Command().prepare_database()
    assert Rate.objects.earliest("night").night == timezone.localdate()
    assert Rate.objects.filter(price=None).exists()
    priced_rates = Rate.objects.exclude(price=None)
    weekend_rates = priced_rates.filter(night__iso_week_day__in=[5, 6], price__gt=F("hotel__price"))
    assert weekend_rates.count() == priced_rates.count() > 0
