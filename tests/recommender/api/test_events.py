"""Recording, validating and undoing single events."""

import uuid

import pytest
from django.db import connection
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hotels.models import Hotel
from recommender.models import Event, Visitor
from tests.support.factories import ApiClient, get_error


def test_repeated_event_id_is_recorded_once(visitor_client):
    (slate, hotels), event_id = visitor_client.get_slate(destination="paris"), str(uuid.uuid4())
    assert [visitor_client.click(slate, hotels[0], id=event_id).status_code for _ in "12"] == [
        201,
        200,
    ]
    assert Event.objects.count() == Visitor.objects.get().revision == 1


def test_event_id_of_a_different_event_is_rejected(visitor_client, client):
    (slate, hotels), event_id = visitor_client.get_slate(destination="paris"), str(uuid.uuid4())
    visitor_client.click(slate, hotels[0], id=event_id)
    assert get_error(visitor_client.click(slate, hotels[1], id=event_id)) == (
        409,
        "id",
        "id_in_use",
    )
    other_client = ApiClient(client).consent()
    assert get_error(other_client.click(slate, hotels[0], id=event_id)) == (409, "id", "id_in_use")


def test_slate_of_another_visitor_is_rejected(visitor_client, client):
    slate, hotels = ApiClient(client).consent().get_slate(destination="paris")
    assert get_error(visitor_client.click(slate, hotels[0])) == (403, "slate", "not_your_slate")
    assert not Event.objects.exists()


def test_hotel_outside_the_slate_is_rejected(visitor_client):
    slate, hotels = visitor_client.get_slate(destination="paris")
    other_hotel = Hotel.objects.exclude(pk__in=[hotel["id"] for hotel in hotels]).values("id")[0]
    assert get_error(visitor_client.click(slate, other_hotel)) == (400, "hotel", "not_in_slate")


def test_undone_flag_and_boolean_rating_are_rejected(visitor_client):
    slate, hotels = visitor_client.get_slate(destination="paris")
    assert get_error(visitor_client.click(slate, hotels[0], undone=True)) == (
        400,
        "undone",
        "unknown",
    )
    response = visitor_client.click(slate, hotels[0], type="rating", rating=True)
    assert get_error(response) == (400, "rating", "invalid")


def test_error_does_not_roll_back_an_outer_transaction(visitor_client, monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    assert get_error(visitor_client.post("events/", type="click")) == (400, "hotel", "required")
    assert Visitor.objects.exists()


def test_unknown_slate_is_rejected(visitor_client):
    assert get_error(visitor_client.click(str(uuid.uuid4()), {"id": 1})) == (
        400,
        "slate",
        "unknown_slate",
    )


@pytest.mark.parametrize("key", [10**9, 10**40, "abc", "²"])
def test_unknown_hotel_without_a_slate_is_rejected(visitor_client, key):
    assert get_error(visitor_client.click(None, {"id": key})) == (400, "hotel", "unknown_hotel")


def test_visitor_cannot_record_a_booking(visitor_client):
    slate, hotels = visitor_client.get_slate(destination="paris")
    assert get_error(visitor_client.click(slate, hotels[0], type="booking")) == (
        403,
        "type",
        "operator_only",
    )


def test_event_requires_a_token(paris, client):
    assert get_error(ApiClient(client).click(None, {"id": 1})) == (401, None, "not_authenticated")


def test_older_slate_accepts_clicks(visitor_client):
    slate, hotels = visitor_client.get_slate(destination="paris")
    for _ in range(3):
        visitor_client.get_slate(destination="paris")
    assert visitor_client.click(slate, hotels[0]).status_code == 201


@pytest.mark.parametrize(
    ("body", "status"),
    [("{", 400), ("[]", 400), ('{"a":' * 20_000, 400), (f'{{"a": "{"x" * 300_000}"}}', 413)],
    ids=["broken", "list", "deep", "large"],
)
def test_malformed_body_is_rejected(visitor_client, client, body, status):
    response = client.post(
        "/api/v1/events/", body, "application/json", headers=visitor_client.headers
    )
    assert get_error(response)[0] == status


any_text = st.text(st.characters(codec=None), max_size=5)
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_text | st.just(10**400),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(any_text, inner, max_size=2),
)
FIELDS = ["id", "type", "slate", "hotel", "size", "max_price", "amenities", "check_in", "guests"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.sampled_from([*FIELDS, "destination", "sort", "consent_wording"]) | any_text, any_json)
def test_arbitrary_field_value_causes_no_server_error(visitor_client, field, value):
    click = {"type": "click", "hotel": Hotel.objects.first().pk}
    for path, body in {"events/": click, "slates/": {}, "visitors/": {}}.items():
        assert visitor_client.post(path, **body).status_code == 201
        assert visitor_client.post(path, **body | {field: value}).status_code < 500


def test_dismissed_hotel_is_excluded_until_undo(visitor_client, client):
    slate, hotels = visitor_client.get_slate(destination="paris", max_price=70)
    event_id = visitor_client.click(slate, hotels[0], type="dismiss").json()["id"]
    assert hotels[0] not in visitor_client.get_slate(destination="paris", max_price=70, size=50)[1]
    for _ in "12":
        assert (
            client.delete(f"/api/v1/events/{event_id}/", headers=visitor_client.headers).status_code
            == 204
        )
    assert visitor_client.click(slate, hotels[0], type="dismiss", id=event_id).status_code == 200
    assert hotels[0] in visitor_client.get_slate(destination="paris", max_price=70, size=50)[1]
    assert Visitor.objects.get().revision == 2


def test_event_of_another_visitor_cannot_be_undone(visitor_client, client):
    event_id = visitor_client.click(
        None, visitor_client.get_slate(destination="paris")[1][0]
    ).json()["id"]
    response = client.delete(
        f"/api/v1/events/{event_id}/", headers=ApiClient(client).consent().headers
    )
    assert get_error(response) == (404, "id", "unknown_event")
    assert not Event.objects.get().undone
