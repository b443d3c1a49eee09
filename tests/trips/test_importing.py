"""The import of activities and transport, and their admin pages."""

import re
from io import StringIO
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command

from tests.trips.plans import get_packages
from trips.models import Activity, Transport

TRANSPORT_HEADER = "from;to;date;price;duration\n"


@pytest.fixture
def run_import(cities, tmp_path):
    def run(kind, text, *options):
        (path := tmp_path / "file").write_text(text)
        call_command(f"import_{kind}", path, *options, stdout=StringIO(), stderr=StringIO())

    return run


def test_documented_files_import_idempotently_and_are_recommended(run_import, api):
    Activity.objects.all().delete()
    Transport.objects.all().delete()
    manual = (Path(__file__).parents[2] / "docs/trips.md").read_text()
    activities, transport = re.findall("```csv\n(.*?)```", manual, re.DOTALL)
    for _ in range(2):
        run_import("activities", activities)
        run_import("transport", transport.replace("2027", "2040"))
    assert (Activity.objects.count(), Transport.objects.count()) == (2, 2)
    assert Activity.objects.get(price=0).labels == ["history", "outdoors"]
    legs = get_packages(api, transport=True, budget=2000)["items"][0]["legs"]
    assert [leg["transport"]["duration_minutes"] for leg in legs[1:]] == [117, 125]


@pytest.mark.parametrize(
    "duration", ["125", "125.0", "2:05", "2h05", "2 h 5 min", "PT2H5M", "125 minutes"]
)
def test_duration_formats(run_import, duration):
    run_import("transport", f"{TRANSPORT_HEADER}PARIS;Lyon;31/05/2040;49,50 €;{duration}\n")
    departure = Transport.objects.get(generated=False)
    assert (departure.duration_minutes, departure.price, departure.date.day) == (125, 49.5, 31)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Paris;Atlantis;2040-05-04;5;60", "is not a destination"),
        ("Paris;Paris;2040-05-04;5;60", "same origin and destination"),
        ("Paris;Lyon;2040-05-04;£5;60", "not in the currency of Paris"),
        ("Paris;Lyon;2040-05-04;-5;60", "price"),
        ("Paris;Lyon;2040-05-04;;60", "has no price"),
        ("Paris;Lyon;2040-05-04;5;soon", "is not a duration"),
    ],
)
def test_bad_row_rejects_the_file_unless_skipped(run_import, row, message):
    text = f"{TRANSPORT_HEADER}Lyon;Paris;2040-05-04;5;60\n{row}\n"
    with pytest.raises(CommandError, match=message):
        run_import("transport", text)
    run_import("transport", text, "--skip-bad-rows", "--dry-run")
    assert not Transport.objects.filter(generated=False).exists()
    run_import("transport", text, "--skip-bad-rows")
    assert Transport.objects.filter(generated=False).count() == 1


def test_first_real_hotel_removes_the_generated_tickets(run_import):
    run_import("hotels", "id,name,city,price,currency\n1,Le Tilleul,Paris,100,EUR\n")
    assert (Activity.objects.count(), Transport.objects.count()) == (0, 0)


@pytest.mark.parametrize("model", [Activity, Transport])
def test_admin_lists_and_edits(cities, admin_client, model):
    root, item = f"/admin/trips/{model._meta.model_name}/", model.objects.first()
    assert item.name in admin_client.get(root, {"q": item.external_id}).text
    assert admin_client.get(f"{root}{item.pk}/change/").status_code == 200
