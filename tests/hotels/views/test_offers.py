"""Parties, room options, display currencies, attributes and metadata, on pages and in the API."""

import json
import re
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.core.management import call_command
from django.utils import timezone

from hotels.models import Hotel
from hotels.views.metadata import HotelSitemap
from tests.support.factories import ApiClient, get_error
from tests.support.offer_files import write_import_commands

REGION_URL = "/destinations/two-lakes/"
FAMILY = {"check_in": "2099-05-01", "check_out": "2099-05-03", "adults": 2, "children": "4,9"}


@pytest.fixture
def hotel(db, tmp_path):
    for arguments in write_import_commands(tmp_path):
        call_command(*arguments)
    return Hotel.objects.get(external_id="a")


def search_hotels(client, **params):
    response = ApiClient(client).get("hotels/", destination="two-lakes", sort="price", **params)
    return {result["external_id"]: result for result in response.json()["results"]}


def get_params(url):
    return dict(parse_qsl(urlsplit(url).query))


def test_search_prices_the_party_and_filters_in_the_display_currency(hotel, client):
    results = search_hotels(client, **FAMILY, currency="usd")
    assert [
        (key, result["total"], result["is_estimate"], result["display"]["total"])
        for key, result in results.items()
    ] == [("a", 390, False, 585), ("b", 320, True, 600), ("d", 800, True, 1200)]
    assert search_hotels(client, **FAMILY, rooms=2)["c"]["total"] == 240
    assert list(search_hotels(client, guests=4)) == ["a", "b", "d"]
    assert list(search_hotels(client, **FAMILY, breakfast="true")) == ["b", "a"]
    assert list(search_hotels(client, **FAMILY, currency="USD", max_price=295)) == ["a"]
    slate = ApiClient(client).post(
        "slates/", destination="two-lakes", currency="USD", max_price=295, **FAMILY
    )
    assert [item["hotel"]["display"]["total"] for item in slate.json()["items"]] == [585]
    page = client.get(REGION_URL, FAMILY | {"currency": "USD", "max_price": 295}).text
    for expected in ("≈\xa0$585<", "€390 at the hotel", "Up to $295", "$5 over your limit"):
        assert expected in page
    page = client.get(REGION_URL, FAMILY).text
    assert "Capacity unknown" in page
    assert "Estimated price" in page


def test_invalid_input_names_its_cause(hotel, client):
    for params, field, code in [
        ({"children": "4"}, "adults", "invalid"),
        ({"adults": 2, "children": "4,18"}, "children", "invalid"),
        ({"adults": 1, "rooms": 2}, "rooms", "invalid"),
        ({"adults": 2, "guests": 3}, "guests", "invalid"),
        ({"currency": "EURO"}, "currency", "unknown_currency"),
        ({"currency": "JPY", "max_price": 9000}, "currency", "no_exchange_rate"),
        ({"attributes": "pool_m>=3"}, "attributes", "unknown"),
        ({"attributes": "beach_km<=nan"}, "attributes", "invalid"),
    ]:
        response = ApiClient(client).get("hotels/", destination="two-lakes", **params)
        assert get_error(response) == (400, field, code)
        assert client.get(REGION_URL, params).status_code == 400
    page = client.get("/destinations/nyon/", {"adults": 6}).text
    assert "No hotel here has a room that sleeps 6" in page
    assert "Take <b>2 rooms</b> to see 1 hotel" in page
    assert "the largest room sleeps 5" in client.get(hotel.get_absolute_url(), {"adults": 6}).text


def test_booking_names_the_chosen_option(hotel, client):
    api_client, path = ApiClient(client), f"hotels/{hotel.pk}/"
    options = api_client.get(path, **FAMILY).json()["room_options"]
    assert [(option["name"], option["total"]) for option in options] == [
        ("Family room", 390),
        ("Family suite", 540),
    ]
    params = get_params(
        api_client.post(f"{path}book/", option=options[1]["key"], **FAMILY).json()["url"]
    )
    del params["ref"]
    assert params == FAMILY | {"adults": "2", "guests": "4", "rooms": "1", "room_id": "SUI"}
    response = api_client.post(f"{path}book/", option="0x1", **FAMILY)
    assert get_error(response) == (409, "option", "unknown_option")
    page = client.get(f"/{path}book/", FAMILY | {"option": "0x1"}, follow=True)
    assert "That room is no longer available." in page.text


def test_region_uses_no_exchange_rate_that_has_expired(hotel, client, monkeypatch):
    hotel.room_types.filter(capacity__gte=4).update(retired=True)
    hotel.save()
    assert "2 hotels · from ≈\xa0€200" in client.get("/", {"adults": 4}).text
    assert "b" in search_hotels(client, max_price=250)
    later = timezone.now() + timedelta(8)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert "b" not in search_hotels(client, max_price=250)
    assert search_hotels(client, currency="USD")["b"]["display"] is None
    assert "2 hotels · from €400" in client.get("/", {"adults": 4}).text
    client.cookies["currency"] = "USD"
    page = client.get(REGION_URL).text
    assert "no current rate between USD and EUR" in page
    assert "≈" not in page


def test_price_limit_keeps_its_meaning_when_the_currency_changes(hotel, client):
    form = {"from": "talloires", "max_price": 100, "min_stars": 3}
    for destination, expected in [("nyon", None), ("two lakes", "100")]:
        params = get_params(client.get("/search/", form | {"destination": destination}).url)
        assert (params.get("max_price"), params["min_stars"]) == (expected, "3")
    response = client.post("/currency/", {"currency": "USD", "next": f"{REGION_URL}?max_price=100"})
    assert get_params(response.url) == {"max_price": "150", "currency": "USD"}
    assert "max_price=100" in client.get("/search/", form | {"destination": "nyon"}).url
    response = client.post("/currency/", {"currency": "", "next": response.url})
    assert get_params(response.url) == {"max_price": "100"}


def test_attributes_and_property_type_are_filters(hotel, client):
    assert list(search_hotels(client, attributes="chain=Acme")) == ["c", "a"]
    assert list(search_hotels(client, attributes="beach_km<=0.5")) == ["a"]
    assert list(search_hotels(client, property_type="hostel")) == ["b"]
    page = client.get(REGION_URL, {"attributes": ["chain=Acme", "beach_km>=0.5"]}).text
    assert ">1 hotel<" in page
    assert 'value="chain=Acme" checked' in page
    assert "<dd>Acme</dd>" in client.get(hotel.get_absolute_url()).text


def test_description_stays_text_and_the_sitemap_lists_every_hotel(hotel, client, monkeypatch):
    page = client.get(hotel.get_absolute_url()).text
    assert "<b>Calm" not in page
    assert '<meta name="description" content="Generated. &lt;/script&gt;' in page
    data = json.loads(re.search(r'ld\+json">(.*?)</script>', page)[1])
    assert data["description"] == hotel.description
    assert data["address"]["streetAddress"] == "1 quai Sud"
    monkeypatch.setattr(HotelSitemap, "limit", 3)
    sitemap_urls = re.findall("<loc>(.*?)</loc>", client.get("/sitemap.xml").text)
    text = "".join(client.get(url).text for url in sitemap_urls)
    assert (len(sitemap_urls), text.count("/hotels/"), text.count("/destinations/")) == (3, 4, 3)
