"""Experiments against the caller's order: traffic share, revenue, attribution and export."""

import csv
from datetime import timedelta
from functools import partial
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db.models import F
from django.utils import timezone

from hotels.catalogue import HOTELS
from hotels.models import Hotel
from recommender.candidates.assignment import assign_arm, is_enrolled
from recommender.experiments.results import refresh_results
from recommender.host import rank
from recommender.maintenance.retention import apply_retention
from recommender.models import DailyRevenue, Event, Experiment, Slate, Visitor
from recommender.reporting.rollup import refresh_totals
from tests.recommender.admin.test_experiment_page import create_visitors
from tests.recommender.api.test_api_keys import create_key_headers
from tests.support.event_log import sum_daily_totals
from tests.support.factories import ApiClient, create_destination

DASHBOARD_URL = "/admin/recommender/dailytotal/"
pytestmark = pytest.mark.django_db


def run_command(name, *arguments):
    call_command(name, "--catalogue", "hotels", *arguments, stdout=(stdout := StringIO()))
    return stdout.getvalue()


def start_experiment(*arguments, name="Trial"):
    run_command("start_experiment", name, "--metric", "revenue", "--currency", "EUR", *arguments)
    return Experiment.objects.get(ended_at=None)


def export_results():
    return {
        row["measure"]: row for row in csv.DictReader(StringIO(run_command("export_experiment")))
    }


def create_events(visitors, value=None, currency="EUR", days_ago=0, event_type="booking"):
    """Create an event without a slate for each visitor, as the server API does."""
    fields = {"catalogue": "hotels", "item": "1", "type": event_type, "value": value}
    created_at = timezone.now() - timedelta(days_ago)
    Event.objects.bulk_create(
        Event(visitor=visitor, currency=currency, created_at=created_at, **fields)
        for visitor in visitors
    )
    Visitor.objects.update(revision=F("revision") + 1)


def test_raising_the_share_adds_to_both_arms_and_removes_nobody():
    started_at = timezone.now().replace(2027, 1, 1, 0, 0, 0, 0)
    small, large = (Experiment(pk=1, started_at=started_at, traffic_percent=n) for n in (5, 50))
    first, second = (set(filter(partial(is_enrolled, row), range(8000))) for row in (small, large))
    assert first < second
    for visitor_ids, expected_count in (first, 200), (second - first, 1800):
        arms = [assign_arm(large, visitor_id) for visitor_id in visitor_ids]
        assert list(map(arms.count, "AB")) == pytest.approx([expected_count] * 2, rel=0.15)


def test_visitors_outside_the_share_get_the_callers_order_unmeasured(paris, client):
    create_destination("Rome", 5)
    keys = [str(pk) for pk in Hotel.objects.order_by("price").values_list("pk", flat=True)]
    experiment = start_experiment("--traffic", "5")
    while is_enrolled(experiment, (visitor := create_test_visitor(client)).pk):
        pass
    for caller in visitor, None:
        assert [entry.key for entry in rank(HOTELS, caller, keys).entries] == keys
    assert Slate.objects.values_list("experiment", "strategy").get() == (None, "upstream")
    with pytest.raises(CommandError, match="can only rise"):
        run_command("update_experiment", "--traffic", "4")
    run_command("update_experiment", "--traffic", "100")
    rank(HOTELS, visitor, keys, reuse=True)
    assert experiment.slates.get().arm == assign_arm(experiment, visitor.pk)


def create_test_visitor(client):
    ApiClient(client).consent()
    return Visitor.objects.latest("pk")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--metric", "revenue"], "needs a currency"),
        (["--currency", "eur"], "three capital"),
        (["--traffic", "0"], "traffic_percent"),
        (["--attribution-days", "91"], "attribution_days"),
        (["--arm-b", "tasty"], "no strategy 'tasty'"),
    ],
)
def test_invalid_experiment_is_not_started(arguments, message):
    with pytest.raises(CommandError, match=message):
        run_command("start_experiment", "Trial", *arguments)
    assert not Experiment.objects.exists()


def test_revenue_names_the_winner_in_one_currency(admin_client):
    experiment = start_experiment(name="=1+1;=2")
    a, b = (create_visitors(experiment, 100, arm=arm, kind="server") for arm in "AB")
    create_events(a[:10] + b[:60], 300)
    create_events(a[:30], 50_000, "JPY")
    create_events(b[:3], event_type="click")
    rows = export_results()
    columns = "experiment", "per_visitor_a", "per_visitor_b", "difference", "winner"
    assert [rows["revenue"][name] for name in columns] == [
        "'=1+1;\u2060=2",
        "30.0",
        "180.0",
        "150.0",
        "B",
    ]
    assert (rows["click"]["total_b"], rows["click"]["winner"]) == ("3", "")
    url = f"/admin/recommender/experiment/{experiment.pk}/"
    assert "no value in EUR: 30" in admin_client.get(f"{url}change/").text
    assert "revenue,EUR" in admin_client.get(f"{url}results.csv").text
    page = admin_client.post(DASHBOARD_URL, follow=True).text
    for text in "B gets 150.00 more EUR revenue per visitor", url, "EUR<strong>21,000", "1,500,000":
        assert text in page


def test_bookings_count_within_the_window_after_the_end(settings, monkeypatch):
    settings.RECOMMENDER = {**settings.RECOMMENDER, "SLATE_DAYS": 1, "IDLE_VISITOR_DAYS": 1}
    experiment = start_experiment("--attribution-days", "7")
    a = create_visitors(experiment, 2, arm="A", age=timedelta(9))
    b = create_visitors(experiment, arm="B", age=timedelta(5))
    Visitor.objects.update(consented_at=timezone.now() - timedelta(9))
    Experiment.objects.update(ended_at=timezone.now() - timedelta(4))
    create_events(a[:1], days_ago=8, event_type="click")
    refresh_results()
    apply_retention()
    assert Visitor.objects.count() == 3
    create_events(a[:1], 100, days_ago=3)
    create_events(a[:1] + b, 200)
    create_events(b, event_type="click")
    columns = "uncapped_total_a", "uncapped_total_b", "final"
    assert [export_results()["revenue"][name] for name in columns] == ["100.0", "200.0", "False"]
    later = timezone.now() + timedelta(4)
    monkeypatch.setattr(timezone, "now", lambda: later)
    rows = export_results()
    assert [rows["click"][name] for name in ("total_a", "total_b", "final")] == ["1", "0", "True"]
    apply_retention()
    assert Visitor.objects.count() == 2
    assert export_results() == rows


def test_daily_revenue_follows_cancellations_and_outlives_erasure():
    create_events(create_visitors(None, 3), 100)
    for cancelled_count in 0, 1, 1, 0:
        Event.objects.update(undone=False)
        Event.objects.filter(pk__in=Event.objects.order_by("pk")[:cancelled_count]).update(
            undone=True
        )
        Visitor.objects.update(revision=F("revision") + 1)
        refresh_totals()
        assert DailyRevenue.objects.get().value == 300 - 100 * cancelled_count
    Visitor.objects.all().delete()
    refresh_totals()
    assert DailyRevenue.objects.values_list("booking_count", "value").get() == (3, 300)


def test_ranking_and_its_impression_count_as_one_list():
    create_visitors(None, kind="server")
    create_visitors(None, 1, [("click", "1")], kind="impression", ranking_id=Slate.objects.get().pk)
    refresh_totals()
    assert sum_daily_totals() == sum_daily_totals(kind="server") == {"": (1, 1, 0, 0)}


def test_server_api_users_join_an_arm_and_upstream_keeps_their_order(paris, client):
    experiment, headers = start_experiment(), create_key_headers()
    external_ids = list(Hotel.objects.order_by("-price").values_list("external_id", flat=True)[:9])
    orders = {}
    while len(orders) < 2:
        body = {
            "user": f"u{Visitor.objects.count()}",
            "hotels": [{"external_id": external_id} for external_id in external_ids],
        }
        url = "/api/v1/server/rankings/"
        ranking = client.post(url, body, "application/json", headers=headers).json()
        orders[ranking["strategy"]] = [item["external_id"] for item in ranking["items"]]
    assert orders["upstream"] == external_ids != orders["taste"]
    create_events(Visitor.objects.filter(slates__arm="B"), event_type="click")
    row, count_b = export_results()["click"], str(experiment.slates.filter(arm="B").count())
    assert (row["visitors_b"], row["total_b"], row["total_a"]) == (count_b, count_b, "0")
