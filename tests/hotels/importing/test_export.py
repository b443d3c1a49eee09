"""Round trips through export_hotels."""

import csv
import io
import json

import pytest
from django.core.management import call_command
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from hotels.importing.export import COLUMNS, ORM_PATHS
from hotels.models import Destination, Hotel

FIELDS = [ORM_PATHS.get(column, column) for column in COLUMNS]
TEXT = st.text("=+-@';,\" aé1NA", max_size=6)
HOTEL = st.fixed_dictionaries(
    {
        "name": TEXT.map(lambda text: f"{text}x"),
        "district": TEXT,
        "price": st.none() | st.integers(1, 10**7).map(lambda cents: cents / 100),
        "rating": st.none() | st.floats(0.1, 10),
        "review_count": st.none() | st.integers(1, 10**6),
        "latitude": st.floats(-34, -33),
        "longitude": st.floats(-71, -70),
        "amenities": st.none() | st.lists(st.sampled_from(["wifi", "=sauna", "-5% late"])),
        "retired": st.booleans(),
    }
)


def export_csv(*arguments):
    output = io.StringIO()
    call_command("export_hotels", *arguments, stdout=output)
    return output.getvalue()


def delete_catalogue():
    Hotel.objects.all().delete()
    Destination.objects.exclude(region=None).delete()
    Destination.objects.all().delete()


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(HOTEL, min_size=1, max_size=4))
@example([{"name": "=1+1;=2+2", "district": "'NA", "rating": 4.5, "price": 1250}])
def test_export_round_trips_and_escapes_formulas(import_file, get_stored, hotels):
    delete_catalogue()
    common_fields = {"city": "@Town", "region": "Valle", "currency": "CLP"}
    records = [hotel | common_fields | {"id": f"+{index}"} for index, hotel in enumerate(hotels)]
    import_file(json.dumps(records), rating_scale=10)
    original_values, text = get_stored(*FIELDS), export_csv()
    for separator in ",;":
        for row in csv.reader(io.StringIO(text), delimiter=separator):
            formula_like_cells = [cell for cell in row if cell.lstrip().startswith(tuple("=+-@"))]
            assert all(float(cell) < 0 for cell in formula_like_cells)
    delete_catalogue()
    import_file(text)
    assert get_stored(*FIELDS) == original_values


def test_derived_distance_stays_derived_unless_edited(import_file, get_stored):
    import_file("name,city,lat,lon\nA,Lyon,45,4\nB,Lyon,45.01,4\nC,Lyon,45.03,4")
    import_file(export_csv().replace("2.224", "9"))
    assert get_stored("distance_km", "distance_derived") == [(1.112, True), (0, True), (9, False)]


@pytest.mark.parametrize("destination", ["annecy", "Savoie"])
def test_one_destination_is_exported_to_a_file(import_file, tmp_path, destination):
    import_file("name,city,region\nÉtape,Annecy,Savoie\nOther,Lyon,")
    export_csv(tmp_path / "out.csv", "--destination", destination)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["Étape"]
