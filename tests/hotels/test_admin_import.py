"""The admin's import page: preview, column menus and jobs."""

import os

import pytest
from django.contrib.auth.models import Permission

from hotels.importing.uploads import forms, runner, views
from hotels.importing.uploads.jobs import Job, get_upload_path
from hotels.models import BulkChange, Hotel
from recommender.host import cleanup_due
from tests.support.uploads import IMPORT_URL, confirm_import, preview_import, submit_preview


@pytest.fixture(autouse=True)
def use_temporary_data_directory(settings, tmp_path):
    settings.DATA_DIR = tmp_path


def test_upload_is_previewed_corrected_and_imported_once(admin_client, admin_user):
    page = preview_import(admin_client)
    assert "Set “Currency”" in page.text
    assert 'name="confirm"' not in page.text
    page = submit_preview(page, currency="EUR")
    assert "3 hotels added" in page.text
    assert "&lt;b&gt;Orme" in page.text
    assert not Hotel.objects.exists()
    for _ in range(2):
        assert "Imported: 3 hotels added" in confirm_import(page).text
    assert Hotel.objects.count() == 3
    assert BulkChange.objects.values_list("user", "source").get() == (admin_user.pk, "h.csv")


def test_import_requires_a_preview_with_the_same_options(admin_client):
    page = preview_import(admin_client, currency="EUR")
    assert "Preview them first" in confirm_import(page, currency="USD").text
    assert "Preview them first" in confirm_import(page, column_2="-").text
    assert (
        "Nothing is written yet" in preview_import(admin_client, currency="EUR", confirm="1").text
    )
    assert not Hotel.objects.exists()


def test_oversized_upload_is_rejected(admin_client, monkeypatch):
    monkeypatch.setattr(forms, "MAX_UPLOAD_BYTES", 10)
    assert "Use the import_hotels command" in preview_import(admin_client).text


def test_import_requires_permission_and_a_job_is_private(client, admin_client, django_user_model):
    job_url = preview_import(admin_client).request["PATH_INFO"]
    assert client.post(IMPORT_URL).status_code == 302
    viewer = django_user_model.objects.create(username="viewer", is_staff=True)
    viewer.user_permissions.add(Permission.objects.get(codename="view_hotel"))
    client.force_login(viewer)
    assert preview_import(client).status_code == 403
    assert IMPORT_URL not in client.get("/admin/hotels/hotel/").text
    viewer.user_permissions.set(Permission.objects.all())
    assert client.get(job_url).url == IMPORT_URL


def test_menus_map_unknown_headers_and_are_remembered(admin_client):
    page = preview_import(admin_client, b"q1,q2,q3\nOrme,Lyon,80\nPin,Lyon,90", currency="EUR")
    assert "Orme · Pin" in page.text
    assert "both say name" in submit_preview(page, column_0="name", column_1="name").text
    confirm_import(submit_preview(page, column_0="name", column_1="city", column_2="price"))
    confirm_import(preview_import(admin_client, b"q3,q1,q2\n70,Orme,Lyon"))
    assert dict(Hotel.objects.values_list("name", "price")) == {"Orme": 70, "Pin": 90}


def test_menu_ignores_a_column_or_extends_a_list(admin_client):
    content = b"name,city,price,wifi,amenities,q\nOrme,Lyon,80,yes,spa,bar"
    page = preview_import(admin_client, content)
    confirm_import(submit_preview(page, column_2="-", column_3="-", column_5="amenities"))
    assert Hotel.objects.values_list("price", "amenities").get() == (None, ["bar", "spa"])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"name,city,price,prix\nA,Lyon,1,2", "Choose “price” in the menu of the column “price”."),
        (b"name,city,q\nA,Lyon,EUR 80", "“q”, or choose “Not used” for the price column to"),
        (b"name,stars\nA,3", "Set “Destination”, or choose “city” in a menu under Columns."),
        (b"city,stars\nLyon,3", "coordinates. Choose “name” in a menu under Columns."),
        (b"name,city,lat\nA,Lyon,4", "Name the other in the menus under Columns, or"),
        (b"q,z\n1,2", "name yours in the menus under Columns."),
        (b"name,city,rating\nA,Lyon,4", "Set “Rating scale” to 1, 5"),
        (b"name,city,stars\nA,Lyon,3\n,Lyon,4", "Or set “Skip bad rows”."),
    ],
)
def test_errors_name_the_control(admin_client, content, expected):
    error = preview_import(admin_client, content).context["result"]["error"]
    assert expected in error
    assert "--" not in error


def test_pending_job_shows_progress_and_a_dead_one_is_reported(admin_client, monkeypatch):
    monkeypatch.setattr(views, "MAX_INLINE_BYTES", 0)
    monkeypatch.setattr(runner, "_run_in_subprocess", lambda job: None)
    page = preview_import(admin_client, currency="EUR")
    assert "Waiting for a worker" in page.text
    url = page.request["PATH_INFO"]
    job = Job(url.split("/")[-2])
    with job.lock():
        job.report_progress("Writing", 1, 4)
        assert "Writing: 25%" in admin_client.get(url).text
    assert "The job was interrupted" in admin_client.get(url).text


def test_expired_uploads_are_deleted(admin_client):
    preview_import(admin_client)
    for path in get_upload_path("").iterdir():
        os.utime(path, (0, 0))
    cleanup_due.send(None)
    assert not list(get_upload_path("").iterdir())
