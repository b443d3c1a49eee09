"""Limits on stored input, on slates for each visitor, and on caches of visitor data."""

import uuid
from datetime import timedelta

import pytest
from django.utils import timezone

from hotels.models import Hotel
from recommender.host import Refusal, Search, erase_visitor, recommend, record_event
from recommender.learning import posterior_cache
from recommender.models import Event, Slate, Visitor
from recommender.tracking import impressions, snapshots
from recommender.visitors.cache import VisitorCache, estimate_slate_bytes
from tests.bookshop.models import BOOKS, Book
from tests.support.factories import (
    ApiClient,
    get_error,
    parse_hotel_ids,
    parse_hotel_links,
    submit_card_action,
)

QUOTA = 3
OVERSIZED_TEXT = "x" * (impressions.MAX_FILTER_BYTES + 1)


@pytest.fixture
def small_quota(monkeypatch):
    monkeypatch.setattr(impressions, "MAX_SLATES_PER_DAY", QUOTA)


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("slates/", {"amenities": [f"{n}{'x' * 1900}" for n in range(40)]}, "amenities"),
        ("slates/", {"amenities": "x" * 101}, "amenities"),
        ("slates/", {"amenities": ",".join(map(str, range(41)))}, "amenities"),
        ("slates/", {"name": "x" * 201}, "name"),
        ("slates/", {"destination": "x" * 201}, "destination"),
        ("rankings/", {"hotels": ["1" * 201]}, "hotels"),
        ("events/", {"type": "click", "hotel": "1" * 201}, "hotel"),
        ("me/taste/forget/", {"hotel": "1" * 201}, "hotel"),
        ("visitors/", {"consent_wording": "x" * 101}, "consent_wording"),
    ],
)
def test_oversized_field_is_rejected(visitor_client, path, body, field):
    assert get_error(visitor_client.post(path, **body))[:2] == (400, field)
    assert not Slate.objects.exists()


def test_largest_amenity_filter_is_stored(visitor_client):
    amenities = [f"{index:0100}" for index in range(40)]
    assert (
        visitor_client.post("slates/", destination="paris", amenities=amenities).status_code == 201
    )


@pytest.mark.parametrize("search", [Search(occasion={"note": OVERSIZED_TEXT}), Search("x" * 201)])
def test_oversized_host_search_is_rejected_by_the_api(db, client, monkeypatch, search):
    monkeypatch.setattr("recommender.catalogues.base.Catalogue.parse_search", lambda *_: search)
    book, reader = (
        Book.objects.create(pages=50, genre="crime"),
        ApiClient(client, "/books/").consent(),
    )
    for response in reader.post("slates/"), reader.post("rankings/", books=[book.pk], note="x"):
        assert get_error(response) == (400, None, "search_too_large")


def test_oversized_host_search_is_served_but_not_stored(visitor_client):
    visitor = Visitor.objects.get()
    for page_count in range(100, 110):
        Book.objects.create(pages=page_count, genre="crime")
    occasion = {"note": OVERSIZED_TEXT}
    picks = recommend(BOOKS, visitor, Search(occasion=occasion))
    assert (picks.slate, len(picks.entries)) == (None, 7)
    with pytest.raises(Refusal, match="8192 bytes"):
        record_event(BOOKS, visitor, "click", picks.entries[0].key, occasion=occasion)
    assert not Slate.objects.exists()


def test_results_past_the_quota_are_served_without_a_slate(visitor_client, client, small_quota):
    stored_value = [visitor_client.get_slate(destination="paris") for _ in range(QUOTA)]
    slate_id, hotels = visitor_client.get_slate(destination="paris")
    assert (slate_id, len(hotels)) == (None, 7)
    assert visitor_client.post("rankings/", hotels=[hotels[0]["id"]]).json()["id"] is None
    assert visitor_client.get("hotels/", destination="paris", sort="best").json()["slate"] is None
    assert Slate.objects.count() == QUOTA
    assert visitor_client.click(stored_value[0][0], stored_value[0][1][0]).status_code == 201
    assert ApiClient(client).consent().get_slate(destination="paris")[0]
    Slate.objects.update(created_at=timezone.now() - timedelta(days=1))
    assert visitor_client.get_slate(destination="paris")[0]


def test_pages_past_the_quota_work_and_record_every_event(browser, small_quota):
    for max_price in range(200, 206):
        page = browser.get("/destinations/paris/", {"max_price": max_price})
        assert parse_hotel_ids(page, "picks")
    assert Slate.objects.count() == QUOTA
    hotel_url = parse_hotel_links(page, "picks")[0]
    assert browser.get(hotel_url).status_code == 200
    for action in "save", "unsave", "save":
        submit_card_action(browser, hotel_url, action)
    events = Event.objects.order_by("created_at").values_list("type", "undone")
    assert list(events) == [("click", False), ("save", True), ("save", False)]
    assert Slate.objects.count() == QUOTA + 1


def test_backdated_events_count_towards_the_quota(visitor_client, small_quota):
    Visitor.objects.update(consented_at=timezone.now() - timedelta(days=30))
    event = {"type": "click", "hotel": Hotel.objects.first().pk}
    event["time"] = timezone.now() - timedelta(days=20)
    visitor_client.post("events/batch/", events=[event | {"id": uuid.uuid4()} for _ in range(10)])
    assert (Event.objects.count(), Slate.objects.count()) == (10, QUOTA)


def test_cache_size_includes_the_filters(visitor_client):
    snapshot = snapshots.cache_slate(
        Slate.objects.get(pk=visitor_client.get_slate(destination="paris")[0])
    )
    entry_counts = []
    for search in Search(), Search(text="x" * 8000):
        cache = VisitorCache(2**20, lambda entry: estimate_slate_bytes(entry.items, entry.search))
        for index in range(200):
            cache.put((1, index), snapshot._replace(search=search))
        entry_counts.append(len(cache))
    assert entry_counts[0] > 50 > 20 > entry_counts[1] > 0


def test_erasure_evicts_only_that_visitors_cache_entries(visitor_client, client):
    caches = (
        snapshots._slate_cache,
        posterior_cache._cache,
    )
    for cache in caches:
        cache.clear()
    for api_client in visitor_client, ApiClient(client).consent():
        api_client.click_best_items(2, lambda hotel: hotel["price"], destination="paris")
        api_client.post("slates/", destination="paris", explain=True)
        api_client.get("hotels/", destination="paris", sort="best")
    erased, other = Visitor.objects.order_by("pk")

    def get_visitor_ids():
        return [{visitor_id for visitor_id, _ in cache._values} - {None} for cache in caches]

    assert set().union(*get_visitor_ids()) == get_visitor_ids()[0] == {erased.pk, other.pk}
    expected = [visitor_ids - {erased.pk} for visitor_ids in get_visitor_ids()]
    erase_visitor(erased)
    assert get_visitor_ids() == expected
