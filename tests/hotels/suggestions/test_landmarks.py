"""Landmarks and aliases from a file, the admin and the demo."""

from io import BytesIO

import pytest
from django.core.management import call_command
from django.db import connection

from hotels.changes import track_changes
from hotels.demo.landmarks import LANDMARKS, create_demo_landmarks
from hotels.importing.landmarks import LandmarkOptions, import_landmarks
from hotels.importing.storage.upsert import delete_generated_hotels
from hotels.models import Alias, Hotel, Landmark
from hotels.suggestions.suggest import suggest
from recommender.tables.errors import ImportFileError

HEADER = "name,city,latitude,longitude,aliases\n"
TOWER = "Eiffel Tower,Paris,48.8584,2.2945,Tour Eiffel|Iron Lady\n"


def run_import(text, **options):
    return import_landmarks(BytesIO(text.encode()), LandmarkOptions(**options))


def test_command_imports_landmarks_and_aliases_idempotently(paris, tmp_path):
    assert suggest("iron lady") == []
    (path := tmp_path / "landmarks.csv").write_text(
        f"{HEADER}{TOWER}Paris,Paris,,,Lutetia\nOpera,Paris,,,Garnier\n"
    )
    for _ in range(2):
        call_command("import_landmarks", path)
    assert (Landmark.objects.count(), Alias.objects.count()) == (1, 2)
    labels = [suggest(text)[0].label for text in ("iron lady", "lutetia", "garnier")]
    assert labels == ["Eiffel Tower, Paris", "Paris", "Opéra, Paris"]


def test_update_without_an_alias_column_keeps_the_aliases(paris):
    run_import(HEADER + TOWER)
    run_import("Landmark;Town;Lat;Lng\nEiffel Tower;PARIS;48,86° N;2,3\n")
    run_import(HEADER + TOWER, dry_run=True)
    stored = Landmark.objects.values_list("latitude", "aliases").get()
    assert stored == (48.86, "Tour Eiffel\nIron Lady")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("X,Atlantis,1,1,", "is not a destination"),
        ("X,Paris,2.29,48.85,", "is not near Paris"),
        ("X,Paris,91,2,", "is not in decimal degrees"),
        ("X,Paris,48.8,,", "has only one of"),
        ("X,Paris,,,Y", "is not a district"),
        (",Paris,48.8,2.3,", "is empty"),
        ("Eiffel Tower,Paris,48.8,2.3,", "with other values"),
    ],
)
def test_a_bad_row_rejects_the_file(paris, row, message):
    with pytest.raises(ImportFileError, match=f"line 3: .*{message}"):
        run_import(f"{HEADER}{TOWER}{row}\n")
    assert not Landmark.objects.exists()


def test_admin_adds_landmarks_and_validates_aliases(paris, admin_client):
    fields = {"name": "Lutetia", "destination": paris.pk}
    response = admin_client.post("/admin/hotels/alias/add/", fields | {"district": "Soho"})
    assert "No hotel in Paris is in this district." in response.text
    admin_client.post("/admin/hotels/alias/add/", fields)
    admin_client.post(
        "/admin/hotels/landmark/add/", fields | {"name": "Zoo", "latitude": 48, "longitude": 2}
    )
    assert [suggest(text)[0].label for text in ("lutetia", "zoo")] == ["Paris", "Zoo, Paris"]
    assert "Zoo" in admin_client.get("/admin/hotels/landmark/?q=zoo").text


def test_demo_landmarks_are_deleted_with_the_generated_cities(paris):
    Hotel.objects.update(generated=True)
    create_demo_landmarks()
    create_demo_landmarks()
    assert Landmark.objects.count() == len(LANDMARKS["paris"])
    assert suggest("near the louvre")[0].filters["near_name"] == "Louvre Museum"
    with track_changes():
        delete_generated_hotels()
    connection.check_constraints()
    assert (Landmark.objects.count(), Alias.objects.count()) == (0, 0)
