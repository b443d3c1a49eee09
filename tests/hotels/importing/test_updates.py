"""Partial updates, amenity flag columns and dry runs."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from django.db import connection

from hotels.importing import hotels
from hotels.importing.in_memory import load_destination_items
from hotels.importing.options import ImportOptions
from hotels.models import Destination, Hotel

TWO_HOTELS = (
    "id,name,city,price,rating,amenities\na,Inn,Lyon,€80,8,spa|wifi\nb,Lodge,Lyon,€90,9,bar"
)


def test_absent_key_preserves_field_and_null_clears_it(import_file, get_stored):
    import_file(TWO_HOTELS)
    import_file(
        json.dumps([{"id": "a", "price": 70, "name": "Inn II"}, {"id": "b", "rating": None}])
    )
    assert get_stored("name", "price", "rating") == [("Inn II", 70, 8), ("Lodge", 90, None)]


@pytest.mark.parametrize("identifier", [{"id": "c"}, {}])
def test_new_record_without_name_is_rejected(get_rejection, identifier):
    location = {"city": "Lyon", "lat": 45.7, "lon": 4.8}
    assert "record 2" in get_rejection(
        json.dumps([location | {"name": "Inn"}, location | identifier])
    )


def test_amenities_are_read_from_flag_columns(import_file, get_stored):
    report = import_file(
        "Name;Stadt;WLAN;has_pool;Parking;Restaurant\n"
        "Inn;Bonn;ja;0;free;Zur Post\nLodge;Bonn;nein;1;;\nHut;Bonn;NA;NA;NA;"
    )
    assert get_stored("amenities") == [["wifi", "parking"], ["pool"], None]
    assert report.unused_columns == ["Restaurant"]


def test_flag_column_changes_only_its_amenity(import_file, get_stored):
    import_file(TWO_HOTELS)
    import_file("id,wifi\na,no\nb,yes")
    assert get_stored("amenities") == [["spa"], ["bar", "wifi"]]


def test_flag_columns_and_lists_give_the_same_features(tmp_path):
    items = []
    for content in ("name,wifi,pool\nA,yes,no\nB,no,yes", "name,amenities\nA,wifi\nB,pool"):
        (path := tmp_path / "hotels.csv").write_text(content)
        items.append(load_destination_items(path, ImportOptions(destination="Lyon")))
    np.testing.assert_array_equal(items[0].values, items[1].values)


def test_amenity_row_is_not_detected_as_header(import_file, get_stored):
    import_file("name,city,Amenity 1,Amenity 2,c,d,e\nInn,Lyon,wifi,pool,spa,bar,gym")
    assert get_stored("name", "amenities") == [("Inn", ["wifi", "pool"])]


def test_dry_run_reports_counts_and_writes_nothing(transactional_db, import_file, run_import):
    import_file(TWO_HOTELS)
    original_hotels = list(Hotel.objects.order_by("pk").values())
    for _ in range(2):
        report = run_import("id,name,city\na,I,Lyon\nc,Hut,Nice", dry_run=True, retire_missing=True)
        assert (report.added, report.updated, report.retired) == (1, 1, 1)
    assert list(Hotel.objects.order_by("pk").values()) == original_hotels
    assert Destination.objects.count() == 1


def test_dry_run_does_not_block_other_writers(transactional_db, run_import, monkeypatch):
    city = Destination.objects.create(name="Sample", slug="sample")
    Hotel.objects.create(external_id="s", name="Invented", destination=city, generated=True)
    writes = []

    def write_concurrently(destinations):
        other_connection = connection.copy()
        if other_connection.vendor == "sqlite":
            other_connection = sqlite3.connect(other_connection.settings_dict["NAME"], timeout=0)
        with closing(other_connection), closing(other_connection.cursor()) as cursor:
            writes.append(cursor.execute("DELETE FROM django_session"))

    monkeypatch.setattr(hotels, "refresh_distances", write_concurrently)
    assert run_import(TWO_HOTELS, dry_run=True).sample_removed == 1
    assert len(writes) == 1
