"""Offline event batches: ordering, idempotency and clock correction."""

import itertools
import random
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from hotels.catalogue import HOTELS
from recommender.api.views.events import BatchThrottle
from recommender.candidates.context import get_serving_context
from recommender.maintenance.retention import apply_retention
from recommender.models import Event, Slate, Tombstone, Visitor
from recommender.tracking.controls import reset_visitor
from recommender.tracking.history import load_choices
from tests.support.factories import ApiClient, get_error


@pytest.fixture
def api_client(paris):
    """Return a client that consented two hours ago, and got three slates a minute apart."""
    api_client, start = ApiClient().consent(), timezone.now() - timedelta(hours=2)
    Visitor.objects.update(consented_at=start)
    api_client.start, api_client.slates = (
        start,
        [api_client.get_slate(destination="paris") for _ in range(3)],
    )
    for minute, (slate, _) in enumerate(api_client.slates):
        Slate.objects.filter(pk=slate).update(created_at=start + timedelta(minutes=minute))
    return api_client


def build_event(api_client, minute, event_type="click", position=0, slate_index=0, **extra_fields):
    slate, hotels = api_client.slates[slate_index]
    time = (api_client.start + timedelta(minutes=minute)).isoformat()
    fields = {"type": event_type, "slate": slate, "hotel": hotels[position]["id"], "time": time}
    return {"id": str(uuid.uuid4()), **fields, **extra_fields}


def send_batch(api_client, *events, **extra_fields):
    response = api_client.post("events/batch/", events=events, **extra_fields)
    assert response.status_code == 200, response.json()
    return [result["status"] for result in response.json()["results"]]


def approximate_timestamp(start, minutes):
    return pytest.approx(start.timestamp() + 60 * minutes, rel=0, abs=0.002)


def get_history_snapshot():
    """Return the visitor's choices, each event's undone flag, and the dismissal digests."""
    visitor = Visitor.objects.get()
    choices = load_choices(visitor.pk, get_serving_context(HOTELS, "paris"))
    choice_values = [
        (
            choice.shown_items.keys,
            choice.strengths,
            choice.timestamp,
            choice.skipped_slate and choice.skipped_slate.keys,
            choice.ratings,
        )
        for choice in choices
    ]
    return (
        choice_values,
        sorted(Event.objects.values_list("pk", "undone")),
        sorted(visitor.dismissed),
    )


def test_batch_returns_a_result_for_each_event_in_request_order(api_client):
    valid_event, foreign_event = (
        build_event(api_client, 9),
        build_event(api_client, 3, slate=ApiClient().consent().get_slate()[0]),
    )
    events = [
        valid_event,
        foreign_event,
        build_event(api_client, 4, "booking"),
        build_event(api_client, 5, time="noon"),
        7,
        None,
        valid_event,
    ]
    results = api_client.post("events/batch/", events=events).json()["results"]
    assert [result["status"] for result in results] == [201, 403, 403, 400, 400, 400, 200]
    assert [result["id"] for result in results[:2]] == [valid_event["id"], foreign_event["id"]]
    assert [results[3]["errors"][0][key] for key in ("field", "code")] == ["time", "invalid"]
    assert Event.objects.get().created_at.timestamp() == approximate_timestamp(api_client.start, 9)


def test_batch_retry_is_idempotent(api_client):
    events = [
        build_event(api_client, 5),
        build_event(api_client, 6, "save", undone=True),
        build_event(api_client, 7, slate=None),
    ]
    assert send_batch(api_client, *events) == [201] * 3
    before = get_history_snapshot(), Visitor.objects.get().revision
    assert send_batch(api_client, *events) == [200] * 3
    assert (get_history_snapshot(), Visitor.objects.get().revision) == before


@pytest.mark.parametrize("seed", range(2))
def test_history_is_independent_of_batch_order_and_split(api_client, seed):
    rng, events = random.Random(seed), []
    for minute in range(3, 15):
        event_type = rng.choice(["click", "save", "dismiss", "dismiss", "rating"])
        extra_fields = {"rating": rng.choice([2, 9])} if event_type == "rating" else {}
        extra_fields |= {"slate": None} if rng.random() < 0.3 else {}
        events.append(
            build_event(
                api_client, minute, event_type, rng.randrange(2), rng.randrange(2), **extra_fields
            )
        )
    events += [entry | {"undone": True} for entry in rng.sample(events, 3)]
    snapshots = []
    for order in events, events[::-1], rng.sample(events, len(events)):
        with transaction.atomic():
            for start in range(0, len(order), 2):
                assert set(send_batch(api_client, *order[start : start + 2])) <= {200, 201}
            snapshots.append(get_history_snapshot())
            transaction.set_rollback(True)
    assert snapshots[0][0]
    assert snapshots[0] == snapshots[1] == snapshots[2]


@pytest.mark.parametrize(("saved_at", "is_dismissed"), [(4, True), (6, False)])
def test_later_of_save_and_dismissal_takes_precedence(api_client, saved_at, is_dismissed):
    for order in itertools.permutations(
        [build_event(api_client, 5, "dismiss"), build_event(api_client, saved_at, "save")]
    ):
        with transaction.atomic():
            for entry in order:
                send_batch(api_client, entry)
            assert bool(api_client.get_result_ids("me/dismissed/")) == is_dismissed
            transaction.set_rollback(True)


def test_equal_timestamps_have_a_deterministic_order(api_client):
    dismissal = build_event(api_client, 5, "dismiss", id=str(uuid.UUID(int=1)))
    save = build_event(api_client, 5, "save", id=str(uuid.UUID(int=2)))
    for batches in [[save, dismissal]], [[save], [dismissal]], [[dismissal], [save]]:
        with transaction.atomic():
            for batch in batches:
                send_batch(api_client, *batch)
            assert not api_client.get_result_ids("me/dismissed/")
            transaction.set_rollback(True)


def test_forget_applies_to_earlier_events_that_arrive_late(api_client):
    hotel, other = (entry["id"] for entry in api_client.slates[0][1][:2])
    api_client.post("me/taste/forget/", hotel=hotel)
    late_events = (
        build_event(api_client, 5),
        build_event(api_client, 6, "save"),
        build_event(api_client, 7, position=1),
    )
    assert send_batch(api_client, *late_events, build_event(api_client, 8, "dismiss")) == [201] * 4
    assert (api_client.get_result_ids("me/liked/"), api_client.get_result_ids("me/dismissed/")) == (
        [other],
        [hotel],
    )
    send_batch(api_client, build_event(api_client, 0, time=timezone.now().isoformat()))
    assert api_client.get_result_ids("me/liked/") == [hotel, other]
    assert [entry["item"] for entry in api_client.get_export()["cutoffs"]] == [str(hotel)]


def test_late_save_does_not_restore_an_unsaved_hotel(api_client):
    hotel = api_client.authenticate("sign-up").slates[0][1][0]["id"]
    api_client.delete(f"me/saved/{hotel}/")
    send_batch(api_client, build_event(api_client, 5, "save"), build_event(api_client, 6))
    assert (api_client.get_result_ids("me/saved/"), api_client.get_result_ids("me/viewed/")) == (
        [],
        [hotel],
    )


def test_retry_of_a_forgotten_save_keeps_the_shortlist(api_client):
    save = build_event(api_client.authenticate("sign-up"), 5, "save")
    send_batch(api_client, save)
    api_client.post("me/taste/forget/", hotel=save["hotel"])
    assert send_batch(api_client, save) == [200]
    assert api_client.get_result_ids("me/saved/") == [save["hotel"]]


def test_batch_supports_naive_local_timestamps(paris, settings):
    settings.USE_TZ, settings.TIME_ZONE = False, "Asia/Tokyo"
    api_client, start = ApiClient().consent(), datetime.now(UTC) - timedelta(hours=2)
    Visitor.objects.update(consented_at=timezone.make_naive(start))
    api_client.start, api_client.slates = (
        start,
        [(None, api_client.get_slate(destination="paris")[1])],
    )
    assert send_batch(
        api_client,
        build_event(api_client, 5),
        build_event(api_client, 0, time="9999-12-31T23:00:00Z"),
    ) == [201, 400]
    assert Event.objects.get().created_at.timestamp() == approximate_timestamp(start, 5)


def test_late_click_skips_only_a_slate_shown_before_it(api_client):
    send_batch(api_client, build_event(api_client, 1.5, slate_index=1))
    assert str(Event.objects.get().skipped_slate_id) == api_client.slates[0][0]


def test_late_click_belongs_to_the_session_of_its_timestamp(api_client):
    for _ in "12":
        api_client.post("me/taste/new-trip/")
    send_batch(api_client, build_event(api_client, 6, slate_index=1))
    assert api_client.get("me/taste/").json()["opened"] == 0
    assert (
        Event.objects.get().session_ended_at == Tombstone.objects.earliest("created_at").created_at
    )


def test_merge_keeps_tombstones_and_applies_later_saves(api_client):
    second_client, (forgotten, liked) = (
        ApiClient().consent().authenticate("sign-up"),
        api_client.slates[0][1][:2],
    )
    second_client.click(None, liked, type="dismiss")
    api_client.click(None, liked, type="save")
    api_client.post("me/taste/forget/", hotel=forgotten["id"])
    send_batch(api_client.authenticate("sign-in"), build_event(api_client, 5))
    assert (api_client.get_result_ids("me/liked/"), api_client.get_result_ids("me/dismissed/")) == (
        [liked["id"]],
        [],
    )


def test_tombstones_are_deleted_by_retention_and_reset(api_client):
    for _ in "12":
        api_client.post("me/taste/new-trip/")
    old, recent = Tombstone.objects.order_by("pk")
    Tombstone.objects.filter(pk=old.pk).update(created_at=api_client.start - timedelta(days=400))
    apply_retention()
    assert Tombstone.objects.get() == recent
    reset_visitor(Visitor.objects.get())
    assert not Tombstone.objects.exists()


@pytest.mark.parametrize("clock_offset", [timedelta(days=-9000), timedelta(days=400)])
def test_clock_offset_preserves_order_and_is_corrected_by_sent_at(api_client, clock_offset):
    true_start, api_client.start = api_client.start, api_client.start + clock_offset
    ratings = [build_event(api_client, 9 - score, "rating", rating=score) for score in range(1, 6)]
    send_batch(api_client, *ratings)
    stored = Event.objects.order_by("created_at")
    assert [entry.rating for entry in stored] == [5, 4, 3, 2, 1]
    assert all(true_start <= entry.created_at <= timezone.now() for entry in stored)

    send_batch(
        api_client, build_event(api_client, 30), sent_at=(timezone.now() + clock_offset).isoformat()
    )
    corrected = Event.objects.get(type="click").created_at - true_start
    assert timedelta(minutes=30) <= corrected < timedelta(minutes=35)


@pytest.mark.parametrize("time", ["2027-05-01T09:30:00", "0001-01-01T00:00:00+05:00", 5, None])
def test_invalid_or_naive_timestamp_is_rejected(api_client, time):
    assert send_batch(api_client, build_event(api_client, 0, time=time)) == [400]


def test_batch_size_and_rate_are_limited(api_client, monkeypatch):
    too_many = api_client.post("events/batch/", events=[build_event(api_client, 5)] * 101)
    assert get_error(too_many) == (400, "events", "max_length")
    monkeypatch.setattr(BatchThrottle, "max_per_minute", 0)
    response = api_client.post("events/batch/", events=[])
    assert get_error(response) == (429, None, "throttled")
    assert 0 < int(response["Retry-After"]) <= 60
    assert not Event.objects.exists()
