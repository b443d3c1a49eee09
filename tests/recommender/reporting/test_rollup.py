import random
from collections import Counter
from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from hotels.catalogue import HOTELS
from hotels.models import Hotel
from recommender.catalogues.registry import CATALOGUES
from recommender.host import erase_visitor, merge_into_account, record_event, undo_event
from recommender.models import DailyTotal, Event, RollupState, ShownItem, Slate, Visitor
from recommender.reporting import rollup as rollup
from recommender.reporting.rollup import delete_simulated_totals, refresh_totals
from tests.support.event_log import backdate_event_log, get_client_visitor, sum_daily_totals
from tests.support.factories import ApiClient


def test_slate_counts_once_per_outcome_and_items_count_by_position(visitor_client):
    slate, hotels = visitor_client.get_slate(destination="paris")
    for index in 1, 1, 4:
        visitor_client.click(slate, hotels[index])
    visitor_client.click(slate, hotels[4], type="book_click")
    visitor_client.click(slate, hotels[5], type="save")
    visitor_client.get_slate(destination="paris")
    visitor_client.post("events/", type="click", hotel=hotels[0]["id"])
    for _ in range(2):
        assert refresh_totals()
        assert sum_daily_totals(kind="picks") == {"": (2, 1, 1, 0)}
        assert sum_daily_totals(kind="link") == {"": (0, 1, 0, 0)}
        assert sum_daily_totals("earlier") == {"0": (1, 1, 1, 0), "3": (1, 0, 0, 0)}
        clicked = {"2": (2, 1, 0, 0), "5": (2, 1, 1, 0)}
        assert sum_daily_totals("position") == dict.fromkeys("1234567", (2, 0, 0, 0)) | clicked


def test_late_booking_and_undo_update_the_day_of_the_slate(visitor_client):
    slate, hotels = visitor_client.get_slate(destination="paris")
    click = visitor_client.click(slate, hotels[0]).json()["id"]
    backdate_event_log(9)
    refresh_totals()
    record_event(
        HOTELS,
        get_client_visitor(visitor_client),
        "booking",
        str(hotels[1]["id"]),
        Slate.objects.get().pk,
    )
    undo_event(get_client_visitor(visitor_client), click)
    refresh_totals()
    assert (
        sum_daily_totals(day=timezone.localdate() - timedelta(9))
        == sum_daily_totals()
        == {"": (1, 0, 0, 1)}
    )


def test_totals_match_the_event_log_under_any_refresh_schedule(paris, client, django_user_model):
    rng, user = random.Random(3), django_user_model.objects.create_user("ada")
    apps, served_slates = [ApiClient(client).consent() for _ in range(4)], []
    for step in range(80):
        app, draw = rng.choice(apps), rng.random()
        app_slates = [entry for entry in served_slates if entry[0] is app]
        if draw < 0.3 or not app_slates:
            served_slates.append(
                (app, *app.get_slate(destination="paris", size=rng.choice([3, 25])))
            )
        elif draw < 0.75:
            _, slate, hotels = rng.choice(app_slates)
            app.click(slate, rng.choice(hotels), type=rng.choice(["click", "book_click"]))
        elif draw < 0.85 and (
            event := get_client_visitor(app).events.order_by("created_at").last()
        ):
            undo_event(get_client_visitor(app), event.pk)
        else:
            refresh_totals()
        if step in (40, 60):
            merge_into_account(get_client_visitor(apps.pop()), user.pk)
    refresh_totals()

    active_events = set(Event.objects.filter(undone=False).values_list("slate", "type", "item"))
    slate_counts = Counter(kind for _, kind in {event[:2] for event in active_events})
    assert sum_daily_totals() == {
        "": (len(served_slates), slate_counts["click"], slate_counts["book_click"], 0)
    }
    item_counts = Counter(kind for _, kind, _ in active_events)
    by_position = [
        sum(column) for column in zip(*sum_daily_totals("position").values(), strict=True)
    ]
    assert by_position == [
        sum(len(entry[2]) for entry in served_slates),
        item_counts["click"],
        item_counts["book_click"],
        0,
    ]


def test_concurrent_refreshes_count_a_slate_once(visitor_client, monkeypatch):
    visitor_client.click_best_items(1, lambda hotel: hotel["price"], destination="paris")
    find_changed_slates = rollup._find_changed_slates

    def refresh_concurrently(*arguments):
        changed_slates = find_changed_slates(*arguments)
        monkeypatch.setattr(rollup, "_find_changed_slates", find_changed_slates)
        refresh_totals()
        return changed_slates

    monkeypatch.setattr(rollup, "_find_changed_slates", refresh_concurrently)
    refresh_totals()
    assert sum_daily_totals() == {"": (2, 1, 0, 0)}


def test_erasure_preserves_real_totals_and_simulated_totals_can_be_deleted(visitor_client, client):
    visitor_client.get_slate(destination="paris")
    simulated_app = ApiClient(client).consent()
    Visitor.objects.filter(pk=get_client_visitor(simulated_app).pk).update(simulated=True)
    simulated_app.get_slate(destination="paris")
    refresh_totals()
    assert (
        sum_daily_totals(simulated=True) == sum_daily_totals(simulated=False) == {"": (1, 0, 0, 0)}
    )
    for visitor in Visitor.objects.all():
        erase_visitor(visitor)
    delete_simulated_totals()
    refresh_totals()
    assert sum_daily_totals() == {"": (1, 0, 0, 0)}
    assert not ShownItem.objects.filter(simulated=True).exists()


def test_retired_item_is_removed_from_catalogue_coverage(visitor_client):
    _, hotels = visitor_client.get_slate(destination="paris")
    refresh_totals()
    hotel = Hotel.objects.get(pk=hotels[0]["id"])
    hotel.retired = True
    hotel.save()
    refresh_totals()
    assert (ShownItem.objects.count(), RollupState.objects.get(pk="hotels").items) == (6, 299)


def test_timed_out_refresh_records_no_as_of_time(visitor_client):
    visitor_client.get_slate(destination="paris")
    assert not refresh_totals(timeout_seconds=-1)
    assert not RollupState.objects.exists()


def test_refresh_reads_no_slates_of_unchanged_visitors(visitor_client):
    visitor_client.click_best_items(2, lambda hotel: hotel["price"], destination="paris")
    refresh_totals()
    with CaptureQueriesContext(connection) as queries:
        refresh_totals()
    assert DailyTotal.objects.exists()
    assert len(queries) == 4 + len(CATALOGUES)
