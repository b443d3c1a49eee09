"""A write invalidates exactly the scopes that hold a changed hotel."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from hotels.catalogue import HOTELS
from hotels.importing.hotels import import_hotel_records
from hotels.importing.options import ImportOptions
from hotels.importing.rates import RateOptions, import_rate_records
from hotels.models import Destination, Hotel
from recommender.candidates.context import get_serving_context
from recommender.host import Search, edition_of, recommend
from recommender.models import Visitor

DATES = {"check_in": "2099-05-01", "check_out": "2099-05-02"}
SCOPES = "", "paris", "berlin", "potsdam", "brandenburg"
BERLIN_SCOPES = {"", "berlin", "brandenburg"}
BERLIN_HOTELS = [
    {"id": f"b{index}", "name": f"Inn {index}", "city": "Berlin", "region": "Brandenburg"}
    | {"price": "€80", "lat": 52.5 + index / 100, "lon": 13.4, "distance_km": None}
    for index in range(3)
]


def import_hotels(records, **options):
    report = import_hotel_records(records, ImportOptions(**options))
    assert not report.error_message


def import_rate(hotel_id="b0", **fields):
    import_rate_records([{"hotel_id": hotel_id, "date": "2099-05-01", **fields}], RateOptions())


@pytest.fixture(autouse=True)
def berlin_hotel(paris):
    potsdam_hotel = BERLIN_HOTELS[0] | {"id": "p0", "city": "Potsdam"}
    import_hotels([*BERLIN_HOTELS, potsdam_hotel])
    return Hotel.objects.get(external_id="b0")


def find_invalidated_scopes(write, occasion=None):
    """Run `write`, and return the scopes whose index or cache keys it replaced."""

    def get_state(scope):
        context = get_serving_context(HOTELS, scope, occasion)
        return context.item_index, context.config, context.state_version, context.cache_version

    states, version = {scope: get_state(scope) for scope in SCOPES}, edition_of(HOTELS)
    write()
    scopes = {scope for scope in SCOPES if get_state(scope) != states[scope]}
    if occasion:
        assert (edition_of(HOTELS) != version) == bool(scopes)
    return scopes


def test_save_and_delete(berlin_hotel, paris):
    assert find_invalidated_scopes(berlin_hotel.save, DATES) == set()
    berlin_hotel.price = 81
    assert find_invalidated_scopes(berlin_hotel.save) == BERLIN_SCOPES
    berlin_hotel.destination = paris
    assert find_invalidated_scopes(berlin_hotel.save) == BERLIN_SCOPES | {"paris"}
    assert find_invalidated_scopes(berlin_hotel.delete) == {"", "paris"}
    assert find_invalidated_scopes(berlin_hotel.save) == {"", "paris"}


def test_destination_save(berlin_hotel):
    berlin = berlin_hotel.destination
    assert find_invalidated_scopes(berlin.save, DATES) == set()
    berlin.region = None
    assert find_invalidated_scopes(berlin.save) == BERLIN_SCOPES
    berlin.region = Destination.objects.get(slug="brandenburg")
    assert find_invalidated_scopes(berlin.save) == BERLIN_SCOPES


@pytest.mark.parametrize(
    ("records", "options", "expected"),
    [
        (BERLIN_HOTELS, {"retire_missing": True}, set()),
        (BERLIN_HOTELS[:2], {"retire_missing": True}, BERLIN_SCOPES),
        ([{"id": "b0", "price": "€81"}], {"dry_run": True}, set()),
        ([{"id": "b0", "price": "€81"}, {"id": "p0", "price": "€80"}], {}, BERLIN_SCOPES),
        ([BERLIN_HOTELS[0] | {"id": "new"}], {}, BERLIN_SCOPES),
        ([BERLIN_HOTELS[0] | {"city": "Potsdam"}], {}, BERLIN_SCOPES | {"potsdam"}),
    ],
)
def test_hotel_import(records, options, expected):
    assert find_invalidated_scopes(lambda: import_hotels(records, **options), DATES) == expected


def test_rate_import():
    for fields in {"price": "70.10"}, {"price": "closed"}, {"closed": "no"}:
        for expected in BERLIN_SCOPES, set():
            assert find_invalidated_scopes(lambda: import_rate(**fields), DATES) == expected  # noqa: B023
    assert find_invalidated_scopes(lambda: import_rate(price="71")) == set()


def test_admin_actions(admin_client, berlin_hotel):
    def run_action(name):
        data = {"action": name, "_selected_action": berlin_hotel.pk, "post": "yes"}
        return find_invalidated_scopes(lambda: admin_client.post("/admin/hotels/hotel/", data))

    assert run_action("restore") == set()
    for name in "retire", "restore", "delete_selected":
        assert run_action(name) == BERLIN_SCOPES


def test_change_in_another_scope_costs_one_query_and_retains_the_slate(visitor_client):
    visitor_client.click_best_items(2, lambda hotel: 0, destination="paris")

    def get_slate_and_query_count():
        visitor, search = Visitor.objects.get(), Search("paris", occasion=DATES)
        with CaptureQueriesContext(connection) as queries:
            slate_id = recommend(HOTELS, visitor, search, reuse=True).slate
        return slate_id, len(queries)

    get_slate_and_query_count()
    slate_id, query_count = get_slate_and_query_count()
    import_rate(price="70")
    import_hotels([{"id": "b0", "price": "€81"}])
    assert get_slate_and_query_count() == (slate_id, query_count + 1)
    assert get_slate_and_query_count() == (slate_id, query_count)
    import_rate("Paris-0", price="70")
    assert get_slate_and_query_count()[0] != slate_id
