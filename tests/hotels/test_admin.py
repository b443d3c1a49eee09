import pytest

from hotels.models import Destination, Hotel
from tests.support.uploads import confirm_import, preview_import

HOTELS_URL = "/admin/hotels/hotel/"


def submit_change_form(client, url, **changes):
    form = client.get(url).context["adminform"].form
    data = {field.name: field.value() for field in form if field.value() is not None}
    assert client.post(url, data | changes).status_code == 302


def get_distances():
    return list(Hotel.objects.order_by("pk").values_list("distance_km", flat=True))


@pytest.fixture
def hotel(admin_client):
    confirm_import(preview_import(admin_client, currency="EUR"))
    return Hotel.objects.earliest("pk")


def test_change_lists_support_search_and_filters(admin_client, hotel):
    response = admin_client.get(HOTELS_URL, {"q": "orme", "retired__exact": 0})
    assert list(response.context["cl"].result_list) == [hotel]
    assert "Lyon" in admin_client.get("/admin/hotels/destination/", {"q": "ly"}).text


def test_editing_a_centre_updates_only_derived_distances(admin_client, hotel):
    submit_change_form(admin_client, f"{HOTELS_URL}{hotel.pk}/change/", distance_km=7)
    city_url = f"/admin/hotels/destination/{hotel.destination_id}/change/"
    submit_change_form(admin_client, city_url, latitude=45, longitude=4)
    assert get_distances() == [7, 1.112, 2.224]


def test_moving_retiring_or_deleting_a_hotel_updates_the_median_centre(admin_client, hotel):
    submit_change_form(admin_client, f"{HOTELS_URL}{hotel.pk}/change/", latitude=45.03)
    assert get_distances() == [1.112, 1.112, 0]
    admin_client.post(HOTELS_URL, {"action": "retire", "_selected_action": hotel.pk})
    assert get_distances() == [1.668, 0.556, 0.556]
    admin_client.post(f"{HOTELS_URL}{hotel.pk + 1}/delete/", {"post": "yes"})
    assert get_distances() == [1.112, 0]


def test_amenities_are_normalised_and_unknown_is_preserved(admin_client, hotel):
    for changes, expected in [({}, None), ({"amenities": "Wi-Fi\r\nPiscine"}, ["wifi", "pool"])]:
        submit_change_form(admin_client, f"{HOTELS_URL}{hotel.pk}/change/", **changes)
        hotel.refresh_from_db()
        assert hotel.amenities == expected


def test_region_currency_propagates_to_its_cities(admin_client):
    region = Destination.objects.create(name="Savoie", slug="savoie")
    Destination.objects.create(name="Aix", slug="aix", region=region)
    submit_change_form(
        admin_client, f"/admin/hotels/destination/{region.pk}/change/", currency="EUR"
    )
    assert Destination.objects.get(slug="aix").currency == "EUR"
