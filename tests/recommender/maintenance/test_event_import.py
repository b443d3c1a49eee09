import csv
import io
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from hotels.catalogue import HOTELS
from hotels.models import Hotel
from recommender.maintenance.retention import apply_retention
from recommender.models import CatalogueState, DigestKey, Event, ImportedDay, Slate, Visitor
from recommender.tables import event_log
from recommender.tracking.controls import reset_visitor
from recommender.tracking.item_counts import load_item_counts
from recommender.visitors.external import find_external_visitor
from recommender.visitors.lifecycle import erase_visitor
from tests.support.factories import create_destination

HEADER = "user,time,type,hotel,list,position,price,value,currency"
NOW = datetime.now(UTC).replace(microsecond=0)


def format_time(days_ago):
    return (NOW - timedelta(days_ago)).isoformat()


def build_session(user="u1", days_ago=2):
    time = format_time(days_ago)
    return [
        f"{user},{time},impression,Nice-1,L1,1,120,,",
        f"{user},{time},impression,Nice-2,L1,2,210.5,,",
        f"{user},{time},click,Nice-2,L1,,,,",
        f"{user},{time},view,Nice-2,,,,,",
        f"{user},{time},booking,Nice-2,,,,630,eur",
    ]


@pytest.fixture(autouse=True)
def keys(db):
    create_destination("Nice", 5)
    ids = [f"Nice-{index}" for index in range(5)]
    return list(map(HOTELS.keys_of_external_ids(ids).get, ids))


def run_command(name, *arguments):
    output = io.StringIO()
    call_command(name, *arguments, "--catalogue", HOTELS.name, stdout=output, stderr=output)
    return output.getvalue()


@pytest.fixture
def import_rows(tmp_path):
    def import_rows(rows, *arguments, header=HEADER):
        path = tmp_path / "events.csv"
        path.write_text("\n".join([header, *rows]))
        return run_command("import_events", path, *arguments)

    return import_rows


def test_unsorted_file_is_stored_with_its_times(import_rows, keys, monkeypatch):
    monkeypatch.setattr(event_log, "PARTITION_ROWS", 3)
    CatalogueState.advance(HOTELS.name, fit_started_at=timezone.now())
    rows = [row for pair in zip(build_session(), build_session("u2"), strict=True) for row in pair]
    assert "Imported 10 new rows of 10. Users: 2." in import_rows(rows[::-1])
    visitor = find_external_visitor("u1")
    slate = visitor.slates.get()
    assert (slate.items, slate.features) == (keys[1:3], {"price": [120, 210.5]})
    assert slate.created_at == visitor.consented_at == NOW - timedelta(2)
    assert set(visitor.events.values_list("type", "slate", "value", "currency", "created_at")) == {
        ("click", slate.pk, None, "", slate.created_at),
        ("view", None, None, "", slate.created_at),
        ("booking", None, 630, "EUR", slate.created_at),
    }
    assert not Visitor.objects.stale().exists()
    assert CatalogueState.objects.get(name=HOTELS.name).fit_started_at is None


def test_repeated_import_adds_only_new_rows(import_rows):
    import_rows(build_session()[:2])
    assert "Imported 3 new rows" in import_rows(build_session())
    assert "Imported 0 new rows" in import_rows(build_session()[::-1])
    assert (Slate.objects.count(), Event.objects.count()) == (1, 3)
    assert Event.objects.get(type="click").slate == Slate.objects.get()


def test_dry_run_writes_nothing(import_rows):
    assert "would import 5 new rows" in import_rows(build_session(), "--dry-run")
    assert not any(model.objects.exists() for model in (Visitor, DigestKey, ImportedDay))


def test_every_bad_row_is_named(import_rows):
    time = format_time(1)
    messages = {
        f",{time},click,Nice-1,,,,,": "user is missing",
        "u9,yesterday,click,Nice-1,,,,,": "time 'yesterday' is not a time",
        "u9,2026-01-01 10:00,click,Nice-1,,,,,": "has no time zone",
        f"u9,{format_time(-9)},click,Nice-1,,,,,": "is in the future",
        f"u9,{time},hover,Nice-1,,,,,": "type 'hover' is not one of",
        f"u9,{time},click,Oslo-1,,,,,": "hotel 'Oslo-1' is not in the catalogue",
        f"u9,{time},impression,Nice-1,L,1,0,,": "price '0' is not positive",
        f"u9,{time},booking,Nice-1,,,,-5,EUR": "value '-5' is not from 0",
        f"u9,{time},booking,Nice-1,,,,5,euro": "currency 'euro'",
        f"u9,{time},rating,Nice-1,,,,,": "has a rating",
        f"u1,{time},impression,Nice-1,L1,3,,,": "repeats a hotel",
        f"u1,{time},impression,Nice-3,L1,2,,,": "repeats position 2",
        "u9,click": "should have 9 cells",
    }
    with pytest.raises(CommandError) as raised:
        import_rows([*build_session(), *messages])
    lines = str(raised.value).splitlines()[1:]
    for number, (line, message) in enumerate(zip(lines, messages.values(), strict=True), 7):
        assert line.startswith(f"line {number}: ")
        assert message in line
    assert not Visitor.objects.exists()
    assert "Imported 5 new rows" in import_rows([*build_session(), *messages], "--skip-bad-rows")


@pytest.mark.parametrize(
    "text",
    ["2026-01-01 11:00", "2026-01-01 10:00:00 UTC", "1767261600", "1767261600000000"],
)
def test_time_formats(import_rows, text):
    import_rows([f"u1,{text},view,Nice-1,,,,,"], "--timezone", "Europe/Paris")
    assert Event.objects.get().created_at == datetime(2026, 1, 1, 10, tzinfo=UTC)


def test_ga4_export(import_rows, keys):
    header = (
        "event_timestamp,event_name,user_id,user_pseudo_id,items.item_id,items.item_list_id,"
        "items.item_list_index,items.price,items.item_revenue,currency,ecommerce.transaction_id"
    )
    start = int(NOW.timestamp() - 100) * 10**6
    rows = [
        f"{start},view_item_list,,1.20,Nice-2,search,1,0,,,",
        f"{start},view_item_list,,1.20,Nice-1,search,0,99.125,,,",
        f"{start + 1},select_item,,1.20,Nice-2,search,1,,,,",
        f"{start + 2},view_item_list,,1.20,Nice-2,search,0,80,,,",
        f"{start + 3},page_view,,1.20,,,,,,,",
        f"{start + 4},view_item,,1.20,Nice-2,(not set),(not set),80,,,",
        f"{start + 5},add_to_wishlist,,1.20,Nice-2,,,80,,,",
        f"{start + 6},begin_checkout,,1.20,Nice-2,,,80,,,",
        f"{start + 7},purchase,ada,1.20,Nice-2,,,80,240,EUR,T1",
        f"{start + 8},purchase,ada,1.20,Nice-2,,,80,240,EUR,T1",
    ]
    assert "ignored: 1." in import_rows(rows, header=header)
    visitor = find_external_visitor("1.20")
    first, second = visitor.slates.order_by("created_at")
    assert (first.items, first.features) == (keys[1:3], {"price": [99.125, None]})
    assert second.items == [keys[2]]
    assert list(visitor.events.order_by("created_at").values_list("type", "slate")) == [
        ("click", first.pk),
        *((name, None) for name in ("view", "save", "book_click")),
    ]
    booking = find_external_visitor("ada").events.get()
    assert (booking.type, booking.value, booking.currency) == ("booking", 240, "EUR")


def test_export_round_trips_and_has_no_formula(import_rows, keys):
    Hotel.objects.filter(pk=keys[3]).update(external_id="=1+1")
    import_rows([*build_session("=cmd"), f"=cmd,{format_time(1)},booking,=1+1,,,,1.2340,KWD"])
    exported = run_command("export_events")
    header, *rows = exported.splitlines()
    assert len(rows) == 6
    assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(rows) for cell in row)
    assert "Imported 0 new rows" in import_rows(rows, header=header)
    erase_visitor(find_external_visitor("=cmd"))
    assert "Imported 6 new rows" in import_rows(rows, header=header)
    assert find_external_visitor("=cmd").events.get(currency="KWD").value == 1.234
    assert run_command("export_events") == exported


def test_site_visitors_are_exported(import_rows, visitor_client):
    slate, items = visitor_client.get_slate(destination="paris")
    visitor_client.click(slate, items[0])
    visitor_client.post("events/", type="rating", hotel=items[1]["id"], rating=8)
    header, *rows = run_command("export_events").splitlines()
    assert "Imported 0 new rows of 9" in import_rows(rows, header=header)


def test_item_counts_outlive_retention_and_count_once(import_rows, keys):
    rows = [
        *build_session("idle", 200),
        *build_session("active", 500),
        f"active,{format_time(501)},view,Nice-2,,,,,",
        f"active,{format_time(500)},save,Nice-1,L1,,,,",
        f"active,{format_time(1)},view,Nice-3,,,,,",
    ]
    assert "Retention will delete 11 of" in import_rows(rows)
    assert apply_retention()
    assert set(Event.objects.values_list("type", "slate")) == {("save", None), ("view", None)}
    assert (Visitor.objects.count(), Slate.objects.count()) == (1, 0)
    assert "Imported 0 new rows" in import_rows(rows)
    assert apply_retention()
    assert load_item_counts(HOTELS.name) == {keys[2]: {"view": 2, "click": 2, "booking": 2}}


def test_readers_of_the_event_log_accept_imported_rows(import_rows, admin_client):
    import_rows(build_session())
    visitor = Visitor.objects.get()
    for row in [visitor, Slate.objects.get(), *Event.objects.all()]:
        list_url = f"/admin/recommender/{row._meta.model_name}/"
        for url in list_url, f"{list_url}{row.pk}/change/":
            assert admin_client.get(url).status_code == 200
    assert len(run_command("export_choices").splitlines()) == 1
    call_command("rebuild", stdout=io.StringIO())
    assert admin_client.get("/admin/recommender/dailytotal/").status_code == 200
    reset_visitor(visitor)
    assert not Event.objects.exists()


@pytest.mark.parametrize("days_ago", [2, 500])
def test_imported_bookings_teach_a_newcomer(import_rows, visitor_client, days_ago):
    bestsellers = [f"Paris-{index}" for index in range(100, 120)]
    time = format_time(days_ago)
    import_rows(f"u{index},{time},booking,{bestsellers[index % 20]},,,,," for index in range(600))
    if days_ago > 400:
        assert apply_retention()
        assert not Event.objects.exists()
    call_command("fit_population", stdout=io.StringIO())
    _, picks = visitor_client.get_slate(destination="paris", size=20)
    assert sum(hotel["external_id"] in bestsellers for hotel in picks) >= 10
