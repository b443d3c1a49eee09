"""Process-level caches never expose another visitor's data or a stale catalogue."""

import re

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from hotels.models import Hotel
from recommender.models import Rule
from tests.support.factories import parse_hotel_ids, parse_hotel_links, submit_card_action

SEARCH_URL = "/destinations/paris/"
BY_PRICE = f"{SEARCH_URL}?sort=price"


def test_card_contains_no_other_visitors_data(browser):
    first = parse_hotel_links(browser.get(f"{BY_PRICE}&from=first"), "results")
    for link, action in zip(first, ["save", "compare", "dismiss"], strict=False):
        submit_card_action(browser, link, action)
    first_html = browser.get(f"{BY_PRICE}&from=first").text
    private_strings = [
        ">Saved</button>",
        ">Comparing<",
        ">Undo<",
        "first",
        first[0].partition("slate=")[2],
    ]
    assert all(text in first_html for text in private_strings)
    other_client = Client()
    assert "Not for me" not in other_client.get(BY_PRICE).text
    other_client.post("/privacy/agree/")
    page = other_client.get(BY_PRICE)
    assert not any(text in page.text for text in private_strings)
    other_client.handler.enforce_csrf_checks = True
    token = re.findall(r'csrfmiddlewaretoken" value="(\w+)"', page.text)[-1]
    assert (
        submit_card_action(
            other_client, parse_hotel_links(page, "results")[0], "save", csrfmiddlewaretoken=token
        ).status_code
        < 400
    )


def test_edit_and_block_take_effect_immediately(paris, client):
    cheapest = Hotel.objects.get(pk=parse_hotel_ids(client.get(BY_PRICE), "results")[0])
    client.get("/")
    cheapest.name, cheapest.price = "Renamed", 1
    cheapest.save()
    assert "from €1<" in client.get("/").text
    page = client.get(BY_PRICE).text
    assert ">Renamed<" in page
    assert "Any <small>300<" in page
    Rule.objects.create(catalogue="hotels", item=cheapest.pk, action="block")
    assert "Any <small>299<" in client.get(BY_PRICE).text


def test_card_is_priced_for_each_stay(paris, client):
    Hotel.objects.update(price=100)
    for day, expected in [("02", "€100</b> <span>for 1 night<"), ("04", "€300</b> <span>for 3 ni")]:
        page = client.get(f"{BY_PRICE}&check_in=2099-05-01&check_out=2099-05-{day}")
        assert page.text.count(expected) == 27


def test_repeated_request_reads_no_hotels(paris, client):
    for path in ("/", SEARCH_URL):
        client.get(path)
        with CaptureQueriesContext(connection) as queries:
            client.get(path)
        assert len(queries) == 1
        assert "hotels_hotel" not in queries[0]["sql"]
