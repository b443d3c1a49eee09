"""The preview of changes, the audit log and undo."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission
from django.core.management import call_command
from django.utils import timezone

from hotels.importing.history import recorder
from hotels.importing.history.undo import get_latest_import, undo_import
from hotels.models import BulkChange, Destination, Hotel, RoomType
from recommender.host import cleanup_due
from recommender.tables.errors import ImportFileError
from tests.support.accounts import create_staff_client
from trips.models import Activity, Transport

HEADER = "id,name,city,price (EUR),amenities,lat,lon,distance_km\n"
ORIGINAL = HEADER + (
    "a,A,Lyon,100,spa,45,4,\nb,B,Lyon,164,café,45.01,4,\nc,C,Lyon,90,,45.02,4,\n"
    "d,D,Lyon,80,,45.03,4,2\ne,E,Lyon,70,,45.04,4,\n"
)
UPDATE = HEADER + (
    "a,A,Lyon,101,bar,45,4,3\nb,B,Lyon,1.64,café,45.01,4,\nc,C,Lyon,,,45.02,4,\n"
    "d,D,Lyon,80,,45.03,4,2\nf,F,Nice,60,,43,7,\n"
)


def read_hotels():
    return list(Hotel.objects.order_by("pk").values())


@pytest.fixture
def original_hotels(import_file, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    import_file(ORIGINAL)
    return read_hotels()


def test_dry_run_lists_the_largest_changes_first(original_hotels, tmp_path, capsys):
    (path := tmp_path / "h.csv").write_text(UPDATE)
    call_command("import_hotels", path, "--dry-run", "--retire-missing")
    *_, first, second, third, retired, added, summary = capsys.readouterr().out.splitlines()
    assert (first, second) == (
        "Changed c, C: price 90 -> (empty)",
        "Changed b, B: price 164 -> 1.64",
    )
    assert third.startswith("Changed a, A: amenities spa -> bar")
    assert (retired, added) == ("Retired e, E: retired no -> yes", "Added f, F")
    assert summary.endswith("1 hotel added, 4 updated (3 changed, 1 unchanged), 1 retired.")
    assert (read_hotels(), BulkChange.objects.count()) == (original_hotels, 1)


def test_only_the_largest_changes_are_retained(original_hotels, import_file, monkeypatch):
    monkeypatch.setitem(recorder.MAX_EXAMPLES, "changed", 1)
    report = import_file(UPDATE)
    assert [change["external_id"] for change in report.largest_changes] == ["c", "f"]


def test_staff_api_returns_the_changes_and_records_the_user(original_hotels):
    hotels = [{"external_id": "a", "price": 100}, {"external_id": "b", "price": 1.64}]
    body = create_staff_client().post("staff/hotels/", hotels=hotels).json()
    assert (body["changed"], body["unchanged"], body["retired"]) == (1, 1, 0)
    assert body["changes"][0]["differences"] == [{"field": "price", "old": 164, "new": 1.64}]
    change = get_latest_import()
    assert change.user.is_staff
    change.user.delete()
    assert (get_latest_import(), get_latest_import().user) == (change, None)


def test_undo_restores_every_value(original_hotels, import_file, admin_client):
    first_id = get_latest_import().pk
    import_file(UPDATE, retire_missing=True)
    with pytest.raises(ImportFileError, match="Only the latest"):
        undo_import(first_id, None)
    url = f"/admin/hotels/bulkchange/{get_latest_import().pk}/"
    assert "Undo this import" in admin_client.get(f"{url}change/").text
    assert b"changed,b,B,price,164.0,1.64" in admin_client.get(f"{url}changes.csv").getvalue()
    for _ in range(2):
        assert "Undone: 4 changed, 1 deleted." in admin_client.post(f"{url}undo/", follow=True).text
    assert read_hotels() == original_hotels
    assert Destination.objects.get().name == "Lyon"


def test_undo_requires_permission_to_delete_added_hotels(
    original_hotels, client, django_user_model
):
    editor = django_user_model.objects.create(username="editor", is_staff=True)
    editor.user_permissions.set(Permission.objects.exclude(codename="delete_hotel"))
    client.force_login(editor)
    response = client.post(f"/admin/hotels/bulkchange/{get_latest_import().pk}/undo/")
    assert (response.status_code, read_hotels()) == (403, original_hotels)


def test_undo_skips_edited_hotels(original_hotels, import_file):
    import_file(UPDATE)
    Hotel.objects.filter(external_id="b").update(stars=4)
    RoomType.objects.create(hotel=Hotel.objects.get(name="F"), code="x", name="X", capacity=2)
    assert undo_import(get_latest_import().pk, None).endswith("edited since: B, F.")
    prices = {name: float(price) for name, price in Hotel.objects.values_list("name", "price")}
    assert prices == {"A": 100, "B": 1.64, "C": 90, "D": 80, "E": 70, "F": 60}


@pytest.mark.parametrize(
    ("model", "content"),
    [
        (Activity, "name,city,price\nMuseum,Nice,10\n"),
        (Transport, "from,to,date,price,duration\nNice,Lyon,2040-05-31,40,90\n"),
        (Transport, "from,to,date,price,duration\nLyon,Nice,2040-05-31,40,90\n"),
    ],
)
def test_undo_retains_a_destination_that_another_app_uses(
    original_hotels, import_file, tmp_path, model, content
):
    import_file(UPDATE)
    (path := tmp_path / "trips.csv").write_text(content)
    call_command("import_activities" if model is Activity else "import_transport", path)
    undo_import(get_latest_import().pk, None)
    assert (model.objects.count(), read_hotels()) == (1, original_hotels)


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("retire", {"field": "retired", "old": False, "new": True}),
        ("delete_selected", {"field": "price", "old": 100, "new": None}),
    ],
)
def test_bulk_action_is_recorded(original_hotels, admin_client, admin_user, action, expected):
    data = {"action": action, "_selected_action": original_hotels[0]["id"], "post": "yes"}
    admin_client.post("/admin/hotels/hotel/", data)
    change = BulkChange.objects.last()
    assert (change.user, change.largest_changes[0]["differences"][0]) == (admin_user, expected)


def test_records_expire(original_hotels, import_file):
    BulkChange.objects.update(created_at=timezone.now() - timedelta(days=91))
    import_file(UPDATE)
    cleanup_due.send(None)
    assert BulkChange.objects.get().counts["changed"] == 3
