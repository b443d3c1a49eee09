"""Admin pages and rate imports avoid needless scans of the hotels table."""

from io import BytesIO

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from hotels import admin
from hotels.importing.rates import RateOptions, import_rates
from hotels.models import Destination, Hotel, Rate
from recommender.tables.errors import ImportFileError
from tests.support.factories import create_destination

HOTELS_URL = "/admin/hotels/hotel/"


def get_hotel_queries(queries):
    """Return the statements that read hotels, except the indexed check for generated ones.

    Each process caches that check, so whether a page runs it depends on earlier tests. Its SQL is
    captured here, because the text differs between databases and Django versions.
    """
    statements = [query["sql"] for query in queries if '"hotels_hotel"' in query["sql"]]
    with CaptureQueriesContext(connection) as generated_check:
        Hotel.objects.filter(generated=True).exists()
    return [sql for sql in statements if sql != generated_check[0]["sql"]]


@pytest.fixture
def lyon(paris):
    create_destination("Lyon", 3, seed=2)
    Destination.objects.create(name="Empty", slug="empty")
    return Destination.objects.get(slug="lyon")


def test_rate_import_looks_up_only_the_referenced_hotels(paris):
    file = BytesIO(b"hotel_id,date,price\n-1,2099-05-01,80\n-1,2099-05-02,90\n")
    with CaptureQueriesContext(connection) as queries:
        import_rates(file, RateOptions(id_prefix="Paris"))
    lookup, destination_lookup = get_hotel_queries(queries)
    assert f"IN ({Hotel.objects.get(external_id='Paris-1').pk})" in destination_lookup
    assert lookup.endswith("IN ('Paris-1')")
    assert Rate.objects.filter(hotel__external_id="Paris-1").count() == 2


def test_destination_list_counts_hotels_in_one_query_and_links_to_them(admin_client, paris, lyon):
    with CaptureQueriesContext(connection) as queries:
        response = admin_client.get("/admin/hotels/destination/?o=4")
    assert len(get_hotel_queries(queries)) == 1
    counts = [(row.slug, row.hotel_count) for row in response.context["cl"].result_list]
    assert counts == [("empty", 0), ("lyon", 3), ("paris", paris.hotels.count())]
    assert f'<a href="{HOTELS_URL}?destination__id__exact={lyon.pk}">3</a>' in response.text


def test_hotel_list_makes_one_count_query_and_one_page_query(admin_client, lyon):
    Hotel.objects.update(stars=2)
    lyon.hotels.update(stars=4.5)
    with CaptureQueriesContext(connection) as queries:
        response = admin_client.get(f"{HOTELS_URL}?stars=4.5")
    assert len(get_hotel_queries(queries)) == 2
    assert response.context["cl"].result_count == 3
    assert '<a href="?stars=2.0">' in response.text


def test_filter_offers_only_the_selected_destination_above_the_limit(
    admin_client, lyon, monkeypatch
):
    link = f'href="?destination__id__exact={lyon.pk}"'
    assert link in admin_client.get(HOTELS_URL).text
    monkeypatch.setattr(admin, "MAX_FILTER_CHOICES", 2)
    assert "destination__id__exact" not in admin_client.get(HOTELS_URL).text
    response = admin_client.get(f"{HOTELS_URL}?destination__id__exact={lyon.pk}")
    assert response.context["cl"].result_count == 3
    assert link in response.text
    assert ">Empty<" not in response.text


@pytest.mark.parametrize(
    "id_json", [r'"a\u0000b"', r'"\ud800"', f'"{"x" * 300}"', "[1, {}]", "null"]
)
def test_unstorable_hotel_id_is_rejected(paris, id_json):
    file = BytesIO(f'[{{"hotel_id": {id_json}, "date": "2099-05-01", "price": 80}}]'.encode())
    with pytest.raises(ImportFileError):
        import_rates(file, RateOptions())
