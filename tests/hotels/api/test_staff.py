"""Bulk import of hotels and rates by staff."""

import uuid

import pytest

from hotels.models import Hotel, Rate
from tests.support.accounts import create_staff_client
from tests.support.factories import ApiClient, get_error
from users.models import User

FULL_HOTEL = {
    "external_id": "h1",
    "name": "Le Tilleul",
    "destination": "Annecy",
    "price": 1.25,
    "currency": "EUR",
    "stars": 3,
    "rating": 4.5,
    "review_count": 1200,
    "distance_km": 1.125,
    "latitude": 45.9,
    "longitude": 6.13,
    "max_guests": 2,
    "district": "Vieille ville",
    "amenities": ["pool", "wifi"],
    "photos": ["https://photos.invalid/1.jpg"],
}
MINIMAL_HOTEL = {"external_id": "h2", "name": "Du Lac", "destination": "Annecy", "price": 200}
STAY = {"check_in": "2040-05-01", "check_out": "2040-05-03"}


@pytest.fixture
def staff_client(db):
    staff_client = create_staff_client()
    staff_client.written = staff_client.post(
        "staff/hotels/", hotels=[FULL_HOTEL, MINIMAL_HOTEL]
    ).json()
    return staff_client


def get_first_hotel(staff_client):
    return ApiClient().get(f"hotels/{staff_client.written['ids']['h1']}/").json()


def test_imported_hotel_round_trips(staff_client):
    assert (staff_client.written["added"], staff_client.written["updated"]) == (2, 0)
    assert get_first_hotel(staff_client).items() >= (FULL_HOTEL | {"destination": "annecy"}).items()


def test_update_changes_only_the_given_fields(staff_client):
    before = get_first_hotel(staff_client)
    changes = [{"external_id": "h1", "price": 99, "stars": None}, MINIMAL_HOTEL | {"rating": 9}]
    assert staff_client.post("staff/hotels/", hotels=changes).json()["updated"] == 2
    assert get_first_hotel(staff_client) == before | {"price": 99, "stars": None}


def test_retired_hotel_is_hidden_and_can_be_restored(staff_client):
    for retired, count in (True, 1), (False, 2):
        staff_client.post("staff/hotels/", hotels=[{"external_id": "h1", "retired": retired}])
        assert ApiClient().get("hotels/", destination="annecy").json()["count"] == count


@pytest.mark.parametrize(
    ("row", "field"),
    [
        (MINIMAL_HOTEL | {"stars": 9}, "hotels[1]"),
        (MINIMAL_HOTEL | {"price": -1}, "hotels[1]"),
        (MINIMAL_HOTEL | {"currency": "USD"}, "hotels[1]"),
        (MINIMAL_HOTEL | {"booking_url": "javascript:alert(1)"}, "hotels[1]"),
        ({"external_id": "h3", "retired": True}, "hotels[1]"),
        ({"external_id": "h1", "price": 6}, "hotels[1]"),
        (MINIMAL_HOTEL | {"price": "NaN"}, "hotels[1].price"),
        (MINIMAL_HOTEL | {"price": True}, "hotels[1].price"),
        (MINIMAL_HOTEL | {"prize": 5}, "hotels[1].prize"),
        (MINIMAL_HOTEL | {"id": 5}, "hotels[1].id"),
        ({"price": 5}, "hotels[1].external_id"),
    ],
)
def test_invalid_hotel_row_is_named_and_aborts_the_import(staff_client, row, field):
    before = list(Hotel.objects.values())
    response = staff_client.post("staff/hotels/", hotels=[{"external_id": "h1", "price": 5}, row])
    assert get_error(response)[:2] == (400, field)
    assert "--" not in response.text
    assert list(Hotel.objects.values()) == before


def test_new_hotel_requires_a_destination(db):
    response = create_staff_client().post(
        "staff/hotels/", hotels=[{"external_id": "h1", "name": "A"}]
    )
    assert get_error(response) == (400, "hotels", "refused")
    assert "--" not in response.text


def test_rates_set_close_and_reset_a_night(staff_client):
    def get_totals_after(**night):
        rates = [{"external_id": "h2", "date": "2040-05-02", **night}]
        assert staff_client.post("staff/rates/", rates=rates).json()["written"]
        results = (
            ApiClient().get("hotels/", destination="annecy", name="lac", **STAY).json()["results"]
        )
        return [hotel["total"] for hotel in results]

    assert get_totals_after(price=1.125) == [201.13]
    assert get_totals_after(closed=True) == []
    assert get_totals_after(price=None) == [400]


@pytest.mark.parametrize(
    "invalid_fields", [{"external_id": "none"}, {"price": 0}, {"currency": "USD"}]
)
def test_invalid_rate_row_is_named_and_aborts_the_import(staff_client, invalid_fields):
    valid_rate = {"external_id": "h1", "date": "2040-05-01", "price": 80}
    response = staff_client.post(
        "staff/rates/", rates=[valid_rate, valid_rate | {"date": "2040-05-02"} | invalid_fields]
    )
    assert get_error(response) == (400, "rates[1]", "bad_row")
    assert not Rate.objects.exists()


def test_dry_run_writes_nothing(transactional_db, staff_client):
    new_hotel = MINIMAL_HOTEL | {"external_id": "h3", "name": "Du Parc"}
    report = staff_client.post("staff/hotels/", hotels=[new_hotel], dry_run=True).json()
    assert (report["written"], report["added"], Hotel.objects.count()) == (False, 1, 2)
    rates = [{"external_id": "h1", "date": "2040-05-01", "price": 80}]
    assert staff_client.post("staff/rates/", rates=rates, dry_run=True).json()["written"] is False
    assert not Rate.objects.exists()


def test_request_accepts_at_most_1000_hotels(staff_client):
    photos = [f"https://photos.invalid/{'x' * 300}/{index}.jpg" for index in range(5)]
    hotel_rows = [
        MINIMAL_HOTEL | {"external_id": f"n{index}", "photos": photos} for index in range(1001)
    ]
    assert get_error(staff_client.post("staff/hotels/", hotels=hotel_rows)) == (
        400,
        "hotels",
        "max_length",
    )
    assert len(staff_client.post("staff/hotels/", hotels=hotel_rows[1:]).json()["ids"]) == 1000


def test_endpoints_require_staff_permissions(db):
    demoted = create_staff_client()
    User.objects.update(is_staff=False)
    clients_by_error_code = {
        "not_authenticated": [ApiClient()],
        "account_required": [ApiClient().consent()],
        "staff_only": [
            ApiClient().authenticate("sign-up"),
            demoted,
            create_staff_client("view_hotel", "add_hotel"),
        ],
    }
    for code, api_clients in clients_by_error_code.items():
        for api_client in api_clients:
            assert get_error(api_client.post("staff/hotels/", hotels=[FULL_HOTEL]))[2] == code
            assert get_error(api_client.post("staff/rates/"))[2] == code
            assert get_error(api_client.put(f"staff/bookings/{uuid.uuid4()}/"))[2] == code
    assert not Hotel.objects.exists()
