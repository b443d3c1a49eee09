"""The server API's events, and the merging, export and erasure of its users."""

import pytest

from hotels.catalogue import HOTELS
from recommender.models import Event, Slate, Visitor
from recommender.visitors.external import find_external_visitor, get_or_create_external_visitor
from tests.support.factories import ApiClient, create_destination, create_server_client, get_error

BOOKING = {"user": "u1", "type": "booking", "external_id": "Nice-1", "id": "B-1", "value": 630}
CLICK = {"user": "u1", "type": "click", "external_id": "Nice-2", "list": "L1"}
HOTEL = {"external_id": "Nice-1", "price": 120}
IMPRESSION = {
    "user": "u1",
    "type": "impression",
    "list": "L1",
    "hotels": [HOTEL, {"external_id": "Nice-2"}],
}


@pytest.fixture
def server(db):
    create_destination("Nice", 5)
    return ApiClient(root="/api/v1/server/", token=create_server_client().token)


def send_events(server, *events):
    return [result["status"] for result in server.post("events/", events=events).json()["results"]]


def get_key(external_id):
    return HOTELS.keys_of_external_ids([external_id])[external_id]


def test_batch_is_idempotent_and_each_event_stands_alone(server):
    batch = CLICK | {"id": 1}, IMPRESSION, {"user": "u1"}, 7, BOOKING | {"currency": "eur"}
    assert send_events(server, *batch) == [201, 201, 400, 400, 201]
    assert send_events(server, *batch) == [200, 200, 400, 400, 200]
    assert send_events(server, BOOKING, IMPRESSION | {"hotels": [HOTEL]}) == [409, 409]
    assert set(Event.objects.values_list("type", "slate", "value", "currency")) == {
        ("click", Slate.objects.get().pk, None, ""),
        ("booking", None, 630, "EUR"),
    }
    assert Slate.objects.get().features == {"price": [120, None]}
    assert Visitor.objects.stale().count() == 1


def test_events_without_an_id_are_distinct(server):
    view = {"user": "u1", "type": "view", "external_id": "Nice-1"}
    assert send_events(server, view, view) == [201, 201]
    assert not Visitor.objects.stale().exists()


@pytest.mark.parametrize(
    ("event", "field", "code"),
    [
        (BOOKING | {"colour": 1}, "colour", "unknown"),
        (BOOKING | {"user": 2**70}, "user", "invalid"),
        (BOOKING | {"id": 1.5}, "id", "invalid"),
        (BOOKING | {"time": "0001-01-01T00:00:00+10:00"}, "time", "invalid"),
        (IMPRESSION | {"hotels": []}, "hotels", "min_length"),
        (IMPRESSION | {"hotels": [HOTEL | {"max_guests": 2}]}, "hotels[0].max_guests", "unknown"),
        (BOOKING | {"value": True}, "value", "invalid"),
        (BOOKING | {"currency": "euro"}, "currency", "invalid"),
        (BOOKING | {"time": "2999-01-01T00:00:00Z"}, "time", "invalid"),
        (BOOKING | {"type": "rating"}, "rating", "invalid"),
        (BOOKING | {"external_id": "Oslo-1"}, "external_id", "unknown_hotel"),
        (CLICK, "list", "unknown_list"),
        (IMPRESSION | {"hotels": [HOTEL, HOTEL]}, "hotels", "duplicate"),
        (IMPRESSION | {"hotels": [HOTEL | {"price": 0}]}, "hotels[0].price", "invalid"),
    ],
)
def test_invalid_event_stores_nothing(server, event, field, code):
    (result,) = server.post("events/", events=[event]).json()["results"]
    (error,) = result["errors"]
    assert (result["status"], error["field"], error["code"]) == (400, field, code)
    assert not Visitor.objects.exists()


def test_impression_inherits_from_its_ranking(server):
    first_key, second_key = get_key("Nice-1"), get_key("Nice-2")
    ranking = get_or_create_external_visitor("u1").slates.create(
        catalogue=HOTELS.name,
        kind=Slate.Kind.SERVER,
        items=[second_key, first_key],
        features={"price": [80, 90]},
        caller_positions=[2, 1],
        strategy="taste",
        arm="B",
    )
    list_id = {"list": str(ranking.pk)}
    assert send_events(server, CLICK | list_id, CLICK | list_id | {"user": "u2"}) == [201, 400]
    assert ranking.events.count() == 1
    hotels = [*IMPRESSION["hotels"], {"external_id": "Oslo-1"}]
    response = server.post("events/", events=[IMPRESSION | list_id | {"hotels": hotels}])
    assert response.json()["results"] == [{"status": 201, "errors": [], "left_out": ["Oslo-1"]}]
    assert send_events(server, CLICK | list_id) == [201]
    impression = Slate.objects.get(ranking_id=ranking.pk)
    assert (impression.strategy, impression.arm, impression.events.count()) == ("taste", "B", 1)
    assert (impression.features, impression.caller_positions) == ({"price": [120, 80]}, [1, 2])


def test_impression_takes_the_live_values_of_a_ranking(server):
    hotels = [{"external_id": "Oslo-1"}, HOTEL | {"rating": 9}, {"external_id": "Nice-2"}]
    assert send_events(server, IMPRESSION | {"hotels": hotels}) == [201]
    assert Slate.objects.get().features == {"price": [120, None], "rating": [9, None]}


def test_empty_optional_fields_are_absent(server):
    assert send_events(server, BOOKING | {"list": "", "id": "", "currency": ""}) == [201]


def test_later_booking_overrides_a_dismissal(server):
    send_events(server, {"user": "u1", "type": "dismiss", "external_id": "Nice-1"})
    assert find_external_visitor("u1").dismissed
    send_events(server, BOOKING)
    assert not find_external_visitor("u1").dismissed


def test_query_count_does_not_grow_with_the_batch(server, django_assert_max_num_queries):
    send_events(server, *(IMPRESSION | {"user": index} for index in range(20)))
    with django_assert_max_num_queries(10):
        assert set(send_events(server, *(CLICK | {"user": index} for index in range(20)))) == {201}
    with django_assert_max_num_queries(1):
        assert find_external_visitor("0")


@pytest.mark.parametrize("is_target_known", [False, True])
def test_merge_export_and_erasure(server, is_target_known):
    send_events(server, IMPRESSION, BOOKING)
    if is_target_known:
        get_or_create_external_visitor("ada")
    for is_merged in True, False:
        response = server.post("users/merge/", from_user="u1", to_user="ada")
        assert response.json() == {"merged": is_merged}
    assert send_events(server, CLICK | {"user": "ada"}) == [201]
    assert get_error(server.post("users/export/", user="u1")) == (404, "user", "unknown_user")
    export = server.post("users/export/", user="ada").json()
    assert [(event["external_id"], event["value"]) for event in export["events"]] == [
        ("Nice-1", 630),
        ("Nice-2", None),
    ]
    assert export["slates"][0]["external_ids"] == ["Nice-1", "Nice-2"]
    assert [server.post("users/erase/", user="ada").status_code for _ in range(2)] == [204, 204]
    assert not any(model.objects.exists() for model in (Visitor, Slate, Event))


def test_user_survives_a_new_secret_key(server, settings):
    send_events(server, BOOKING)
    settings.SECRET_KEY_FALLBACKS, settings.SECRET_KEY = [settings.SECRET_KEY], "new" * 20
    assert send_events(server, BOOKING) == [200]


@pytest.mark.parametrize("path", ["events/", "users/merge/", "users/export/", "users/erase/"])
def test_visitor_token_is_rejected(server, path):
    assert server.set_token(ApiClient().consent().token).post(path).status_code in (401, 403)
