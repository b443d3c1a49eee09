import html
import re
from urllib.parse import urlencode

import pytest
from django.db import connection
from django.http import QueryDict
from django.test.utils import CaptureQueriesContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rest_framework.exceptions import ValidationError

from hotels.catalogue import HOTELS
from hotels.models import Destination, Hotel
from hotels.search.query import TRIP_PARAMETERS, parse_query
from hotels.views.helpers import SEARCH_PARAMETERS
from recommender.models import Event, Rule
from tests.support.factories import (
    create_destination,
    parse_hotel_ids,
    parse_hotel_links,
    submit_card_action,
)

SEARCH_URL = "/destinations/paris/"


def get_link_url(page, label):
    match = re.search(rf'href="(\?[^"#]*)[^"]*"[^>]*>{label}', page.text)
    return match and SEARCH_URL + html.unescape(match[1])


@pytest.mark.parametrize("text", ["PÂRIS ", "ari"])
def test_form_redirects_to_the_canonical_search_url(paris, client, text):
    response = client.get("/search/", {"destination": text, "guests": 2, "check_in": ""})
    assert response["Location"] == f"{SEARCH_URL}?guests=2"


def test_date_change_keeps_a_destination_with_an_ambiguous_name(paris, client):
    Destination.objects.create(name="Paris", slug="paris-texas")
    response = client.get("/search/", {"destination": "Paris", "from": "paris-texas"})
    assert response["Location"] == "/destinations/paris-texas/"


def test_an_unknown_destination_offers_the_known_ones(paris, client):
    page = client.get("/search/", {"destination": "Atlantis"})
    assert "no hotels in “Atlantis”" in page.text
    assert SEARCH_URL in page.text


def test_name_filter_ignores_case_and_accents(paris, client):
    hotel = Hotel.objects.create(external_id="x", name="Château d'Œuf Zoë", destination=paris)
    assert parse_hotel_ids(client.get(SEARCH_URL, {"name": "ZOE chateau"}), "results") == [hotel.pk]
    assert parse_hotel_ids(client.get(SEARCH_URL, {"name": "%"}), "results") == []


def test_facet_count_equals_the_result_count(paris, client):
    page = client.get(SEARCH_URL, {"max_price": 200, "min_stars": 5}).text
    cheap = Hotel.objects.filter(price__lte=200)
    assert f"3 stars or more <small>{cheap.filter(stars__gte=3).count()}<" in page
    assert f"Bar <small>{sum('bar' in hotel.amenities for hotel in cheap.filter(stars=5))}<" in page


def test_personalised_pagination_is_stable_across_clicks(browser):
    url, hotel_ids = f"{SEARCH_URL}?min_stars=4", []
    while url:
        page = browser.get(url)
        hotel_ids += parse_hotel_ids(page, "results")
        browser.get(parse_hotel_links(page, "results")[-1])
        submit_card_action(browser, parse_hotel_links(page, "results")[0], "dismiss")
        url = get_link_url(page, "Next")
    assert sorted(hotel_ids) == [
        hotel.pk for hotel in Hotel.objects.filter(stars__gte=4).order_by("pk")
    ]
    first = browser.get(SEARCH_URL, {"min_stars": 4})
    assert parse_hotel_ids(first, "results") == hotel_ids[:20]
    assert (
        parse_hotel_ids(browser.get(get_link_url(first, "Sort again")), "results") != hotel_ids[:20]
    )


def test_empty_search_suggests_a_filter_to_remove(paris, client):
    page = client.get(SEARCH_URL, {"max_price": 1, "min_stars": 4})
    count = Hotel.objects.filter(stars__gte=4).count()
    assert re.findall("Drop <b>.*hotels", page.text) == [
        f"Drop <b>Up to €1</b> to see {count} hotels"
    ]
    assert len(parse_hotel_ids(client.get(get_link_url(page, "Drop")), "results")) == 20


def test_near_miss_reports_its_shortfall_and_advantages(paris, browser):
    Hotel.objects.update(price=100, distance_km=3, rating=7, stars=3, max_guests=2)
    fields = {"destination": paris, "distance_km": 1.8, "rating": 9.5, "stars": 3}
    near_miss = Hotel.objects.create(external_id="a", name="A", price=108, **fields)
    Hotel.objects.create(external_id="b", name="Far over", price=130, **fields)
    Hotel.objects.create(external_id="c", name="Too small", price=105, max_guests=1, **fields)
    page = browser.get(SEARCH_URL, {"max_price": 100, "guests": 2})
    assert parse_hotel_ids(page, "near") == [near_miss.pk]
    assert near_miss.pk not in parse_hotel_ids(page, "picks") + parse_hotel_ids(page, "results")
    assert "€8 over your limit, 1.2 km closer" in page.text
    browser.get(parse_hotel_links(page, "near")[0])
    assert Event.objects.get().slate.kind == "near"


def test_money_follows_the_browsers_locale(paris, client):
    Hotel.objects.update(price=1250)
    assert "€1,250<" in client.get(SEARCH_URL, headers={"Accept-Language": "zz,*"}).text
    assert "1.250\xa0€<" in client.get(SEARCH_URL, headers={"Accept-Language": "de-DE,en"}).text


def test_query_count_is_independent_of_destination_size(browser):
    create_destination("Lyon", 5000)
    for slug in ("paris", "lyon"):
        url = f"/destinations/{slug}/?max_price=150&check_in=2099-05-01&check_out=2099-05-03"
        browser.get(parse_hotel_links(browser.get(url), "picks")[0])
        with CaptureQueriesContext(connection) as queries:
            browser.get(url)
        statements = [query["sql"] for query in queries if "SAVEPOINT" not in query["sql"]]
        assert len(statements) <= 30
        assert not any("hotels_rate" in sql for sql in statements)


VALUES = st.sampled_from(["", "0", "3", "4.5", "1e308", "nan", "2099-05-01", "2099-05-03", "map"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(st.sampled_from([*SEARCH_PARAMETERS, "page"]), VALUES | st.text(), max_size=3)
)
def test_status_is_400_only_for_invalid_parameters(browser, query):
    def get_expected_status(names):
        params = {name: value for name, value in query.items() if name in names and value}
        try:
            parse_query(QueryDict(urlencode(params)))
        except ValidationError:
            return 400
        return 200

    hotel_url = Hotel.objects.first().get_absolute_url()
    assert browser.get(SEARCH_URL, query, follow=True).status_code == get_expected_status(query)
    assert browser.get(hotel_url, query).status_code == get_expected_status(TRIP_PARAMETERS)
    assert browser.get("/search/", query | {"destination": "Paris"})["Location"].startswith(
        SEARCH_URL
    )
    assert browser.get("/saved/", query).status_code == 200


def test_every_parameter_is_accepted_in_one_search(browser):
    params = {"name": "a", "min_price": 1, "max_price": 900, "min_stars": 2, "min_rating": 5}
    params |= {"max_distance_km": 9, "amenities": "wifi", "sort": "price", "view": "map"}
    params |= {"check_in": "2099-05-01", "check_out": "2099-05-03", "guests": 2}
    Hotel.objects.update(district="Marais")
    params |= {"district": "Marais", "near": "48.86,2.35", "near_name": "Here", "radius_km": 9}
    params |= {"bbox": "2,48,3,49"}
    params |= {"adults": 1, "children": 4, "rooms": 1, "currency": "EUR", "property_type": ""}
    params |= {"breakfast": "false", "free_cancellation": "false", "attributes": ""}
    assert params.keys() == set(SEARCH_PARAMETERS)
    assert len(parse_hotel_ids(browser.get(SEARCH_URL, params), "results")) == 20


@pytest.mark.parametrize("name", ["min_price", "max_price", "max_distance_km"])
def test_bound_above_the_maximum_is_rejected(paris, client, name):
    assert client.get(SEARCH_URL, {name: "1e12"}).status_code == 200
    assert client.get(SEARCH_URL, {name: "1e30"}).status_code == 400


def test_sort_by_an_unknown_feature_is_omitted(paris, client):
    Hotel.objects.update(price=None, rating=None)
    assert re.findall(r"sort=(\w+)", client.get(SEARCH_URL).text) == ["best", "distance"]


def test_price_filter_requires_prices_or_an_active_bound(paris, client):
    assert 'name="max_price"' in client.get(SEARCH_URL).text
    Hotel.objects.update(price=None)
    HOTELS.changed()
    assert "Price a night" not in client.get(SEARCH_URL).text
    assert "Price a night" in client.get(SEARCH_URL, {"max_price": 90}).text


def test_an_unknown_destination_is_not_found(paris, client):
    for slug in ("atlantis", "paris%00", "paris'--"):
        assert client.get(f"/destinations/{slug}/").status_code == 404


@pytest.mark.parametrize("rule", [{"action": "pin"}, {"action": "boost", "factor": 1000}])
def test_a_promoted_hotel_is_labelled_and_given_no_other_reason(browser, rule):
    browser.get(parse_hotel_links(browser.get(SEARCH_URL), "picks")[0])
    last = parse_hotel_ids(browser.get(SEARCH_URL, {"page": 15}), "results")[-1]
    Rule.objects.create(catalogue="hotels", item=last, **rule)
    cards = re.findall(
        r'(?s)<li class="card hotel" id="([\w-]+)"(.*?)</li>', browser.get(SEARCH_URL).text
    )
    promoted = {anchor: card for anchor, card in cards if ">Promoted<" in card}
    assert promoted.keys() == {f"pick-{last}", f"result-{last}"}
    assert not re.search('class="reason"|Something different', "".join(promoted.values()))
    by_price = browser.get(SEARCH_URL, {"sort": "price", "name": Hotel.objects.get(pk=last).name})
    assert last in parse_hotel_ids(by_price, "results")
    assert ">Promoted<" not in by_price.text.partition('<section id="results"')[2]
