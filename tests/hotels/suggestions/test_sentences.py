"""Sentences as filters, and the form's redirect."""

from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.utils import timezone

from hotels.models import Hotel
from hotels.suggestions.suggest import suggest
from tests.support.factories import create_destination

COLOSSEUM = {
    "near": "41.890000,12.492200",
    "near_name": "Colosseum",
    "radius_km": 2,
    "sort": "near",
}


def get_stay(check_in, check_out):
    return {"check_in": f"20{check_in}", "check_out": f"20{check_out}"}


EXPECTED_FILTERS = {
    "family hotel in Rome with a pool under 150": {
        "guests": 4,
        "amenities": "pool",
        "max_price": 150,
    },
    "4-star roma rated 8.5+ for two": {"min_stars": 4, "min_rating": 8.5, "guests": 2},
    "Rome, Italy, at least three stars, 9/10": {"min_stars": 3, "min_rating": 9},
    "rome between €100 and €1,200 a night": {
        "min_price": 100,
        "max_price": 1200,
        "currency": "EUR",
    },
    "rome 80-120 euros": {"min_price": 80, "max_price": 120, "currency": "EUR"},
    "rome for 2 adults and 2 kids aged 4 and 9 in 2 rooms with free cancellation": {
        "adults": 2,
        "children": "4,9",
        "rooms": 2,
        "free_cancellation": "true",
    },
    "rome no more than 90": {"max_price": 90},
    "rome for 2 adults and a child": {"guests": 3},
    "rome free wi-fi, swimming pool and sauna": {"amenities": "wifi,pool,sauna"},
    "pet-friendly cheap central rome": {
        "amenities": "pets allowed",
        "sort": "price",
        "max_distance_km": 2,
    },
    "near the Colosseum": COLOSSEUM,
    "within 500 m of the coloseum in Rome under 200": COLOSSEUM
    | {"radius_km": 0.5, "max_price": 200},
    "trastevere with breakfast": {"district": "Trastevere", "amenities": "breakfast"},
    "rome from 3 to 7 April": get_stay("27-04-03", "27-04-07"),
    "rome April 3rd–7th, 4 stars": get_stay("27-04-03", "27-04-07") | {"min_stars": 4},
    "rome 30 dec to 2 jan": get_stay("27-12-30", "28-01-02"),
    "rome 3 to 7 April 2028": get_stay("28-04-03", "28-04-07"),
    "rome 2 Jan for 3 nights": get_stay("28-01-02", "28-01-05"),
    "rome 2027-05-01 to 2027-05-04": get_stay("27-05-01", "27-05-04"),
    "rome next weekend": get_stay("27-01-15", "27-01-17"),
    "rome tomorrow": get_stay("27-01-07", "27-01-08"),
    "rome between 3 and 7 April": get_stay("27-04-03", "27-04-07"),
    "rome between April 3 and 7": get_stay("27-04-03", "27-04-07"),
    "rome check in 3 April, check out 7 April": get_stay("27-04-03", "27-04-07"),
    "rome 3-4 stars": {"min_stars": 3},
    "rome 4 stars and under 150": {"min_stars": 4, "max_price": 150},
    "rome well rated under 90": {"min_rating": 8, "max_price": 90},
    "rome 150 or more": {"min_price": 150},
    "rome no more than 1 km from the centre": {"max_distance_km": 1},
}
EXPECTED_IGNORED = {
    "romantic hotel in Rome with a helipad": "romantic helipad",
    "nice hotel in Rome": "nice",
    "rome without a pool": "without a pool",
    "rome under $100": "under $100",
    "rome 9 stars": "9 stars",
    "rome under 4 stars": "under 4 stars",
    "rome 31 February": "31 february",
    "rome 2020-01-01 to 2020-01-03": "2020-01-01 to 2020-01-03",
    "rome 3/4 for 3 nights": "3 nights 3/4",
    "rome with 2 kids": "2 kids",
    "Rome, Germany": "germany",
    "rome near Atlantis": "atlantis",
    "without swimming pool rome": "without swimming pool",
    "rome without free wi-fi": "without free wi-fi",
    "rome without a pool or a sauna": "without a pool or a sauna",
    "rome, don't need a pool": "don't need a pool",
    "rome 4 stars or less": "4 stars or less",
    "rome rated under 8": "rated under 8",
    "rome with kids under 12": "kids under 12",
    "rome under 500 euros per week": "under 500 euros per week",
    "rome until 7 April": "until 7 april",
    "rome within 500 m of the volcano": "volcano within 500 m",
    "rome over 500 m from the city centre": "over 500 m from the city centre",
}


@pytest.fixture(autouse=True)
def freeze_wednesday(monkeypatch):
    monkeypatch.setattr(timezone, "now", lambda: datetime(2027, 1, 6, 15, tzinfo=UTC))


def get_interpretations(texts):
    return {text: (entry.filters, entry.ignored) for text in texts for entry in suggest(text)[:1]}


def test_sentences_become_filters(rome):
    assert get_interpretations(EXPECTED_FILTERS) == {
        text: ({"destination": "rome"} | filters, "") for text, filters in EXPECTED_FILTERS.items()
    }


def test_words_that_cannot_be_applied_are_reported(rome):
    assert get_interpretations(EXPECTED_IGNORED) == {
        text: ({"destination": "rome"}, ignored) for text, ignored in EXPECTED_IGNORED.items()
    }


@pytest.mark.parametrize("text", ["rome €150+", "rome 150 euros a night or more"])
def test_open_ended_amount_is_a_minimum(rome, text):
    filters = suggest(text)[0].filters
    assert (filters["min_price"], filters.get("max_price")) == (150, None)


def submit_form(client, text, **fields):
    url = urlsplit(client.get("/search/", {"destination": text, **fields})["Location"])
    return url.path, dict(parse_qsl(url.query))


def test_form_merges_a_sentence_with_its_other_fields(rome, client):
    assert submit_form(client, "quiet Roma under 150", guests=2, max_price=90) == (
        "/destinations/rome/",
        {"guests": "2", "max_price": "150", "ignored": "quiet"},
    )


def test_a_new_location_replaces_the_previous_one(rome, client):
    state = {"from": "rome", **COLOSSEUM}
    assert submit_form(client, "Rome", **state)[1]["near_name"] == "Colosseum"
    assert submit_form(client, "with a pool", **state)[1].keys() == {*COLOSSEUM, "amenities"}
    assert submit_form(client, "trastevere", **state)[1] == {"district": "Trastevere"}
    assert submit_form(client, "Lisbn", **state) == ("/destinations/lisbon/", {})


def test_a_hotel_name_or_a_choice_opens_its_page(rome, client):
    hotel = Hotel.objects.get(external_id="named")
    expected = hotel.get_absolute_url(), {"guests": "2"}
    assert submit_form(client, "grand cafe pool house", guests=2) == expected
    assert (
        submit_form(client, "gr", guests=2, choice=f"destination=rome&hotel={hotel.pk}") == expected
    )


def test_an_ambiguous_name_lists_the_candidates(rome, client):
    page = client.get("/search/", {"destination": "maison"})
    assert len(page.context["candidates"]) == 8
    assert all(f'href="{url}"' in page.text for _, url in page.context["candidates"])


def test_a_sentence_without_a_place_offers_destinations_with_its_filters(rome, client):
    page = client.get("/search/", {"destination": "pool under 150 in Atlantis"})
    assert "/destinations/rome/?max_price=150&amp;amenities=pool&amp;ignored=atlantis" in page.text


def test_bad_text_gets_a_clear_page_and_stays_text(rome, client):
    for text, message in {
        "": "Where to?",
        "x" * 5000: "at most 200 characters",
        "<b>zq</b>\0": "no hotels in “&lt;b&gt;zq",
    }.items():
        assert (
            message in client.get("/search/", {"destination": text, "choice": "%zz&hotel=²"}).text
        )


def test_price_limit_is_not_carried_into_another_currency(rome, client):
    create_destination("Bali", 5, seed=6, currency="IDR")
    state = {"from": "rome", "max_price": "180", "min_stars": "4"}
    assert submit_form(client, "Bali", **state)[1] == {"min_stars": "4"}
    assert submit_form(client, "Paris", **state)[1] == {"max_price": "180", "min_stars": "4"}
