"""Suggestions for names, and the index's invalidation."""

from io import BytesIO

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hotels.importing.rates import RateOptions, import_rates
from hotels.models import Destination, Hotel, Landmark
from hotels.suggestions import cache, index
from hotels.suggestions.cache import GazetteerCache, get_gazetteer
from hotels.suggestions.suggest import suggest
from tests.support.factories import ApiClient, get_error
from tests.support.site import wait_until

EXPECTED_LABELS = {
    "Lisbon": ["Lisbn", "LISBOA", "ilsbon", "lis", "Lisbon, Portugal", "hotels in lisbon"],
    "Rome": ["Roma", "Rome, Italy", "roma italia", "Rmoe", "Italy"],
    "Florence": ["Firenze", "firenz"],
    "Le Marais, Paris": ["Marais", "paris marais", "le marias, Paris, France"],
    "Champs-Élysées, Paris": ["champs elysees", "elysees champs"],
    "Colosseum, Rome": ["Colosseum", "the coloseum", "Colosseo Roma", "colos"],
    "Grand Café Pool House, Rome": ["grand cafe pool house", "pool house grand", "grnad cafe po"],
}


@pytest.mark.parametrize("max_candidates", [index.MAX_CANDIDATES, 10])
def test_first_suggestion_is_the_named_place(rome, monkeypatch, max_candidates):
    monkeypatch.setattr(index, "MAX_CANDIDATES", max_candidates)
    Hotel.objects.filter(destination__slug__in=["lisbon", "nice", "florence"]).update(district="")
    expected = {text: label for label, texts in EXPECTED_LABELS.items() for text in texts}
    assert {text: suggest(text)[0].label for text in expected} == expected


def test_filters_of_every_kind_are_accepted_by_the_search(rome, client):
    api = ApiClient(client)
    Landmark.objects.create(name="Pont Neuf", destination=rome, latitude=48.857, longitude=2.341)
    for text, kind in {
        "roma": "destination",
        "trastevere": "district",
        "pont neuf": "landmark",
        "grand cafe pool house": "hotel",
        "rome with wifi under 500": "search",
    }.items():
        first = api.get("suggestions/", q=text).json()["results"][0]
        assert first["kind"] == kind
        assert api.get("hotels/", **first["filters"]).json()["count"] > 0, text


def test_namesakes_show_their_country_and_a_trailing_country_selects_one(rome):
    other = Destination.objects.create(name="Rome", slug="rome-us", country="US")
    Hotel.objects.create(external_id="us", name="Inn", destination=other)
    assert [entry.label for entry in suggest("rome")[:2]] == ["Rome, Italy", "Rome, United States"]
    assert suggest("Rome, USA")[0].filters == {"destination": "rome-us"}
    assert suggest("rome", "rome-us")[0].filters == {"destination": "rome-us"}


def test_only_a_change_of_names_rebuilds_the_index(rome, django_assert_num_queries):
    gazetteer, hotel = get_gazetteer(), Hotel.objects.get(external_id="named")
    hotel.price = 99
    hotel.save()
    import_rates(BytesIO(b"hotel_id,date,price\nnamed,2099-05-01,80\n"), RateOptions())
    assert get_gazetteer() is gazetteer
    with django_assert_num_queries(2):
        suggest("grand cafe")
    hotel.name = "Zanzibar Lodge"
    hotel.save()
    assert suggest("zanzibar")[0].hotel_id == hotel.pk
    hotel.delete()
    Landmark.objects.all().delete()
    assert suggest("zanzibar") == suggest("colosseum") == []


def test_a_large_index_is_served_while_a_thread_rebuilds_it(transactional_db, rome, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BLOCKING_REBUILD_NAMES", 10)
    gazetteers = GazetteerCache()
    previous = gazetteers.get()
    Landmark.objects.create(name="Pantheon", destination=rome, latitude=41.9, longitude=12.48)
    assert gazetteers.get() is previous
    wait_until(lambda: gazetteers.get().search(["pantheon"], 1))


def test_bad_queries_get_a_clear_response(rome, client):
    api = ApiClient(client)
    for text in "", "  ", "?!", "xqzzyk wvvq", "x" * 200:
        assert api.get("suggestions/", q=text).json() == {"results": []}
    assert get_error(api.get("suggestions/", q="x" * 201)) == (400, "q", "max_length")
    assert get_error(api.get("suggestions/", text="rome"))[:2] == (400, "text")


def test_empty_catalogue_has_no_suggestions(db):
    Destination.objects.create(name="Empty", slug="empty")
    assert suggest("empty italy") == []


FRAGMENTS = "rome near the under 150 0 99999999999999 1.2.3 € to - april 31 2099-13-01 stars for "
FRAGMENTS += "nights within km rated weekend no pool a adults , between and \0 ² ٣"


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(FRAGMENTS.split()) | st.text(max_size=4), max_size=9))
def test_any_text_gives_labelled_suggestions(rome, words):
    assert all(entry.label for entry in suggest(" ".join(words)))
