"""Saved, viewed, liked and dismissed lists, and booking URLs."""

import uuid
from urllib.parse import parse_qsl, urlsplit

import pytest

from hotels.catalogue import HOTELS
from hotels.models import Hotel, Rate
from recommender.models import Event
from tests.support.factories import ApiClient, get_error, parse_hotel_ids, submit_card_action
from users.models import User

STAY = {"check_in": "2040-05-01", "check_out": "2040-05-03"}


@pytest.fixture
def hotels(paris):
    return list(Hotel.objects.values_list("pk", flat=True))


@pytest.mark.parametrize(("has_consent", "signed_in"), [(True, False), (True, True), (False, True)])
def test_save_is_idempotent_and_records_events_only_with_consent(hotels, has_consent, signed_in):
    api_client = ApiClient().consent() if has_consent else ApiClient()
    if signed_in:
        api_client.authenticate("sign-up")
    for pk in hotels[0], hotels[0], hotels[1], hotels[2]:
        assert api_client.put(f"me/saved/{pk}/").status_code == 204
    for _ in "12":
        assert api_client.delete(f"me/saved/{hotels[1]}/").status_code == 204
    assert api_client.get_result_ids("me/saved/") == [hotels[2], hotels[0]]
    assert Event.objects.filter(type="save", undone=False).count() == 2 * has_consent
    assert get_error(api_client.put("me/saved/999999999/")) == (404, None, "not_found")


def test_site_and_api_share_the_account_shortlist(hotels, client):
    api_client = ApiClient().consent().authenticate("sign-up")
    client.force_login(User.objects.get())
    submit_card_action(client, f"/hotels/{hotels[0]}/", "save")
    online = api_client.click(None, {"id": hotels[1]}, type="save").json()["id"]
    offline = {"id": uuid.uuid4(), "type": "save", "hotel": hotels[2], "time": "2040-01-01T00:00Z"}
    api_client.post("events/batch/", events=[offline])
    assert (
        parse_hotel_ids(client.get("/saved/"), "saved")
        == api_client.get_result_ids("me/saved/")
        == hotels[2::-1]
    )
    api_client.delete(f"events/{online}/")
    api_client.post("events/batch/", events=[offline | {"undone": True}])
    api_client.post("events/batch/", events=[offline])
    assert (
        parse_hotel_ids(client.get("/saved/"), "saved")
        == api_client.get_result_ids("me/saved/")
        == hotels[:1]
    )


def test_full_shortlist_rejects_saves_until_a_hotel_is_retired(hotels):
    api_client = ApiClient().consent().authenticate("sign-up")
    User.objects.update(saved=hotels[:200])
    assert get_error(api_client.put(f"me/saved/{hotels[200]}/")) == (409, "hotel", "list_full")
    assert get_error(api_client.click(None, {"id": hotels[200]}, type="save"))[2] == "list_full"
    assert not Event.objects.exists()
    Hotel.objects.filter(pk=hotels[0]).update(retired=True)
    assert api_client.get("me/saved/").json()["count"] == 199
    assert api_client.put(f"me/saved/{hotels[200]}/").status_code == 204


def test_every_event_type_is_listed_until_undone(hotels):
    api_client, event_types = (
        ApiClient().consent(),
        ["click", "save", "dismiss", "rating", "book_click"],
    )
    for pk, event_type in zip(hotels, event_types, strict=False):
        api_client.click(
            None, {"id": pk}, type=event_type, rating=8 if event_type == "rating" else None
        )
    lists = "me/viewed/", "me/saved/", "me/dismissed/"
    assert [api_client.get_result_ids(path) for path in lists] == [[pk] for pk in hotels[:3]]
    assert api_client.get(f"hotels/{hotels[3]}/").json()["own_rating"] == 8
    assert [event["type"] for event in api_client.get("events/").json()["results"]] == event_types[
        ::-1
    ]
    for pk, event_type in zip(hotels, event_types, strict=False):
        (event,) = api_client.get_result_ids("events/", type=event_type, hotel=pk)
        assert api_client.delete(f"events/{event}/").status_code == 204
    assert not any(api_client.get_result_ids(path) for path in (*lists, "me/liked/", "events/"))


def test_hotel_and_shortlist_are_priced_for_the_stay(hotels):
    Rate.objects.create(hotel_id=hotels[0], night="2040-05-02", price=1000)
    Rate.objects.create(hotel_id=hotels[1], night="2040-05-02")
    HOTELS.changed()
    api_client = ApiClient().consent()
    api_client.put(f"me/saved/{hotels[1]}/")
    base_price = float(Hotel.objects.get(pk=hotels[0]).price)
    assert api_client.get(f"hotels/{hotels[0]}/", **STAY).json()["total"] == base_price + 1000
    (closed,) = api_client.get("me/saved/", **STAY).json()["results"]
    assert (closed["price"], closed["obstacle"]) == (None, "Not available on these dates")
    assert get_error(api_client.post(f"hotels/{hotels[1]}/book/", **STAY)) == (
        409,
        None,
        "unsuitable",
    )


def test_booking_url_contains_the_stay_and_reference(paris):
    Hotel.objects.update(booking_url="https://hotel.invalid/book?room=1")
    api_client = ApiClient().consent()
    slate, (hotel, *_) = api_client.get_slate(destination="paris")
    path = f"hotels/{hotel['id']}/book/"
    booking, retry = (api_client.post(path, slate=slate, guests=1, **STAY).json() for _ in "12")
    click = Event.objects.get()
    assert booking == retry
    assert (click.type, str(click.slate_id)) == ("book_click", slate)
    parameters = dict(parse_qsl(urlsplit(booking["url"]).query))
    assert parameters == {"room": "1", "guests": "1", "ref": str(click.pk), **STAY}
    assert ApiClient().post(path).json()["reference"] != booking["reference"]
    past = api_client.post(path, check_in="2020-01-01", check_out="2020-01-02")
    assert get_error(past) == (400, "check_in", "past")
    Hotel.objects.update(booking_url="", generated=False)
    assert get_error(api_client.post(path)) == (409, None, "unbookable")
