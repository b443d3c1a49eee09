"""Confirmation and cancellation of bookings."""

import uuid

import pytest

from hotels.models import Hotel
from recommender.models import Event, Visitor
from tests.support.accounts import create_staff_client
from tests.support.factories import ApiClient, get_error


@pytest.fixture
def visitor_client(paris):
    visitor_client = ApiClient().consent()
    visitor_client.shown, hotels = visitor_client.get_slate(destination="paris")
    visitor_client.reference = visitor_client.click(
        visitor_client.shown, hotels[2], type="book_click"
    ).json()["id"]
    visitor_client.booking = f"staff/bookings/{visitor_client.reference}/"
    return visitor_client


def get_active_bookings():
    return Event.objects.filter(type="booking", undone=False)


def test_booking_status_updates_are_idempotent(visitor_client):
    staff_client = create_staff_client("change_event")
    for revision, status in enumerate(["confirmed", "cancelled", "confirmed"], 2):
        for _ in "12":
            assert (
                staff_client.put(visitor_client.booking, status=status).json()["status"] == status
            )
        assert get_active_bookings().count() == (status == "confirmed")
        assert Visitor.objects.get().revision == revision
    assert str(get_active_bookings().get().slate_id) == visitor_client.shown


def test_reference_remains_valid_after_account_merge(visitor_client):
    ApiClient().consent().authenticate("sign-up")
    visitor_client.authenticate("sign-in")
    create_staff_client().put(visitor_client.booking, status="confirmed")
    assert [event["type"] for event in visitor_client.get_export()["events"]] == [
        "book_click",
        "booking",
    ]


def test_visitor_cannot_confirm_or_cancel_a_booking(visitor_client):
    assert get_error(visitor_client.put(visitor_client.booking, status="confirmed")) == (
        403,
        None,
        "account_required",
    )
    create_staff_client().put(visitor_client.booking, status="confirmed")
    booking = get_active_bookings().get()
    assert get_error(visitor_client.delete(f"events/{booking.pk}/")) == (403, "id", "operator_only")
    visitor_client.post("me/taste/forget/", hotel=booking.item)
    assert get_active_bookings().exists()


def test_reference_must_be_a_book_click(visitor_client):
    staff_client, click = (
        create_staff_client(),
        visitor_client.click(None, visitor_client.get_slate()[1][0]).json()["id"],
    )
    for reference in click, uuid.uuid4():
        response = staff_client.put(f"staff/bookings/{reference}/", status="confirmed")
        assert get_error(response) == (404, "reference", "unknown_reference")


def test_booking_does_not_restore_an_erased_visitor(visitor_client):
    visitor_client.delete("me/")
    assert create_staff_client().put(visitor_client.booking, status="confirmed").status_code == 404
    assert not Visitor.objects.exists()


def test_each_stay_has_a_distinct_reference(visitor_client):
    hotel, staff_client = Event.objects.get().item, create_staff_client()
    Hotel.objects.update(booking_url="https://example.com/book")
    stays = [
        {
            "check_in": f"2099-{month}-01",
            "check_out": f"2099-{month}-03",
            "slate": visitor_client.shown,
        }
        for month in ("05", "08", "05")
    ]
    may, august, may_retry = (
        visitor_client.post(f"hotels/{hotel}/book/", **stay).json() for stay in stays
    )
    assert may == may_retry
    for stay, status in (may, "confirmed"), (august, "confirmed"), (may, "cancelled"):
        staff_client.put(f"staff/bookings/{stay['reference']}/", status=status)
    assert get_active_bookings().count() == 1


def test_uuid_in_path_is_case_insensitive(visitor_client):
    reference = visitor_client.reference.upper()
    assert (
        create_staff_client().put(f"staff/bookings/{reference}/", status="confirmed").status_code
        == 200
    )
    assert visitor_client.delete(f"events/{reference}/").status_code == 204
    assert Event.objects.get(pk=reference).undone
