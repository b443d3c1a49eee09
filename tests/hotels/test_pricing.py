"""Nightly rates: their import, and their effect on searches and slates."""

import io
from datetime import date, timedelta

import numpy as np
import pytest
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from hotels.catalogue import HOTELS
from hotels.importing.storage.upsert import delete_generated_hotels
from hotels.models import Hotel, Rate
from hotels.pricing import OfferRequest, Stay, quote_hotels
from recommender.candidates.context import get_serving_context
from recommender.models import Event
from recommender.tables.dates import to_date
from tests.support.factories import get_error, parse_hotel_ids, parse_hotel_links

DATES = {"check_in": "2099-05-01", "check_out": "2099-05-04"}


def get_prices(hotels, stay):
    quotes = quote_hotels(hotels, OfferRequest(stay))
    return {key: quote and {"price": quote["price"]} for key, quote in quotes.items()}


@pytest.fixture
def import_csv(paris, tmp_path):
    Hotel.objects.filter(external_id="Paris-0").update(price=500)

    def import_csv(text, *options):
        (tmp_path / "rates.csv").write_text(text)
        call_command("import_rates", tmp_path / "rates.csv", *options, stdout=io.StringIO())
        return {str(rate.night): rate.price and float(rate.price) for rate in Rate.objects.all()}

    return import_csv


@pytest.fixture
def discounted_hotel(import_csv):
    """Return a hotel with a base price of 500, and rates of 10, 10.01 and 10 during the stay."""
    nights = {"04-30": "closed", "05-01": 10, "05-02": 10.01, "05-03": 10, "05-04": "closed"}
    import_csv(
        "hotel_id,date,price\n"
        + "".join(f"Paris-0,2099-{day},{price}\n" for day, price in nights.items())
    )
    return Hotel.objects.get(external_id="Paris-0")


def test_filters_slates_and_event_log_use_dated_prices(discounted_hotel, visitor_client):
    assert visitor_client.get_slate(destination="paris", max_price=11)[1] == []
    slate, (hotel,) = visitor_client.get_slate(destination="paris", max_price=11, **DATES)
    assert (hotel["id"], hotel["price"], hotel["total"]) == (discounted_hotel.pk, 10, 30.01)
    search_result = visitor_client.get("hotels/", sort="price", **DATES).json()["results"][0]
    assert search_result == hotel | {"promoted": False}
    visitor_client.click(slate, hotel)
    assert Event.objects.get().slate.features["price"] == [pytest.approx(30.01 / 3)]


def test_design_matrix_encodes_dated_prices(discounted_hotel):
    item_index = get_serving_context(HOTELS, "paris", DATES).item_index
    assert np.allclose(item_index.design_matrix, item_index.basis.encode(item_index.items))
    assert not np.allclose(
        item_index.design_matrix, get_serving_context(HOTELS, "paris").item_index.design_matrix
    )


def test_dated_link_displays_and_records_the_same_price(discounted_hotel, browser):
    assert "€30.01" in browser.get(discounted_hotel.get_absolute_url(), DATES).text
    assert Event.objects.get().slate.features["price"] == [pytest.approx(30.01 / 3)]


def test_closed_night_excludes_the_hotel_from_all_lists(discounted_hotel, browser):
    extended_dates = DATES | {"check_out": "2099-05-05"}
    page = browser.get("/destinations/paris/", extended_dates | {"name": discounted_hotel.name})
    assert discounted_hotel.pk not in parse_hotel_ids(page, "picks") + parse_hotel_ids(
        page, "results"
    ) + parse_hotel_ids(page, "near")
    assert "Drop <b>May 1 – May 5</b>" in page.text
    assert "Not available" in browser.get(discounted_hotel.get_absolute_url(), extended_dates).text


@pytest.mark.parametrize("seed", range(3))
def test_rates_match_hotels_for_any_id_distribution(paris, seed):
    rng, all_hotels = np.random.default_rng(seed), list(Hotel.objects.order_by("pk"))
    stay, prices = Stay.from_occasion(DATES), [None, 0.07, 110.1, 9_999_999_999.99]
    rates = {
        (hotel.pk, stay.check_in + timedelta(night)): prices[rng.integers(4)]
        for hotel in all_hotels
        for night in range(-1, 4)
        if rng.random() < 0.4
    }
    Rate.objects.bulk_create(
        Rate(hotel_id=pk, night=night, price=price) for (pk, night), price in rates.items()
    )
    # Two id ranges with gaps, and isolated ids between them.
    selected_hotels = [
        hotel for hotel in all_hotels[:60] + all_hotels[240:] if rng.random() < 0.7
    ] + all_hotels[80:220:15]
    selected_hotels = [hotel for hotel in selected_hotels if hotel.price]
    quotes = get_prices(Hotel.objects.filter(pk__in=[hotel.pk for hotel in selected_hotels]), stay)
    for hotel in selected_hotels:
        days = [stay.check_in + timedelta(night) for night in range(3)]
        nights = [rates.get((hotel.pk, day), float(hotel.price)) for day in days]
        expected = None if None in nights else {"price": pytest.approx(sum(nights) / 3, rel=1e-13)}
        assert quotes[str(hotel.pk)] == expected


def test_rates_are_read_when_every_hotel_has_one(paris):
    hotels, stay = Hotel.objects.order_by("pk"), Stay(date(2099, 5, 1), date(2099, 5, 2))
    prices = {
        hotel.pk: [None, 0.07, 100, 110.1, 1e9][index % 5] for index, hotel in enumerate(hotels)
    }
    Rate.objects.bulk_create(
        Rate(hotel_id=pk, night=stay.check_in, price=prices[pk]) for pk in reversed(prices)
    )
    assert get_prices(hotels, stay) == {
        str(pk): price and {"price": price} for pk, price in prices.items()
    }


def test_card_shows_a_changed_rate_immediately_in_each_locale(import_csv, client):
    def get_page_text(language="en", **dates):
        search = {"name": Hotel.objects.get(external_id="Paris-0").name, "sort": "price", **dates}
        return client.get("/destinations/paris/", search, HTTP_ACCEPT_LANGUAGE=language).text

    night = {"check_in": "2099-05-01", "check_out": "2099-05-02"}
    import_csv("id,date,price\nParis-0,2099-05-01,1.25\n")
    assert "<b>€500</b>" in get_page_text()
    assert "<b>€1.25</b>" in get_page_text(**night)
    assert "<b>1,25\xa0€</b>" in get_page_text("de", **night)
    import_csv("id,date,price\nParis-0,2099-05-01,2.50\n")
    assert "<b>€2.50</b>" in get_page_text(**night)
    assert "€1.25" not in get_page_text(**night)
    assert "€2.50" not in get_page_text()


def test_a_night_without_a_rate_costs_the_base_price(import_csv, visitor_client):
    def get_total():
        results = visitor_client.get("hotels/", min_price=300, page_size=100, **DATES).json()[
            "results"
        ]
        return next(hotel["total"] for hotel in results if hotel["external_id"] == "Paris-0")

    assert get_total() == 1500
    import_csv("id,date,price\nParis-0,2099-05-02,400\n")
    assert get_total() == 1400


@pytest.mark.parametrize("check_out", [None, "2099-05-01", "2100-05-01"])
def test_invalid_stay_is_rejected(visitor_client, check_out):
    response = visitor_client.post("slates/", check_in="2099-05-01", check_out=check_out)
    assert get_error(response) == (400, "check_out", "invalid")


def test_a_french_spreadsheet_is_read(import_csv):
    text = "Hôtel;Date;Prix;Closed\nParis-0;01/05/2099;1 250,50 €;non\nParis-0;14/05/2099;;oui\n"
    assert import_csv(text, "--dry-run") == {}
    assert import_csv(text) == {"2099-05-01": 1250.5, "2099-05-14": None}


def test_reopening_keeps_prices_and_an_empty_price_restores_the_base(import_csv):
    import_csv("id,date,price\nParis-0,2099-05-01,80\nParis-0,2099-05-02,closed\n")
    reopened = import_csv("id,date,closed\nParis-0,2099-05-01,no\nParis-0,2099-05-02,no\n")
    assert reopened == {"2099-05-01": 80}
    assert import_csv("id,date,price\nParis-0,2099-05-01,\n") == {}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Nowhere,2099-05-02,80", "line 3: id 'Nowhere' is not the id"),
        ("Paris-0,2027-02-30,80", "not a day of the calendar"),
        ("Paris-0,01/02/2027,80", "order of day and month is unclear"),
        ("Paris-0,2099-05-02,0", "is not from"),
        ("Paris-0,2099-05-02,£80", "not in the hotel's currency"),
        ("Paris-0,2099-05-01,81", "an earlier row"),
        ("Paris-0,2099-05-02,N/A", "write closed, or leave it empty"),
        ("Paris-0,13-15 May 2027,80", "is not one date"),
        ("Paris-0,2099-05-02 00:00 - 2099-05-04 00:00,80", "is not one date"),
    ],
)
def test_invalid_row_rejects_the_file(import_csv, row, message):
    with pytest.raises(CommandError, match=message):
        import_csv(f"id,date,price\nParis-0,2099-05-01,80\n{row}\n")
    assert not Rate.objects.exists()


@pytest.mark.parametrize(
    ("columns", "cells", "stored"),
    [
        ("Price (EUR),closed", "80,no", 80),
        ("price,Status", "80,Sold out", None),
        ("price,Status", "80,Open", 80),
        ("Prix par nuit,Fermé", "N/A,oui", None),
    ],
)
def test_price_and_status_columns_are_recognised(import_csv, columns, cells, stored):
    assert import_csv(f"id,date,{columns}\nParis-0,2099-05-01,{cells}\n") == {"2099-05-01": stored}


@pytest.mark.parametrize(
    ("columns", "cells", "message"),
    [
        ("Price (GBP),closed", "80,no", "not in the hotel's currency"),
        ("price,Devise", "80,GBP", "not in the hotel's currency"),
        ("price,rate", "80,90", "both give price"),
        ("end_date,closed", "2099-04-09,yes", "the range must cover"),
        ("price,room_id", "80,Loft", "the room type 'Loft' is unknown"),
    ],
)
def test_conflicting_or_unsupported_columns_are_rejected(import_csv, columns, cells, message):
    with pytest.raises(CommandError, match=message):
        import_csv(f"id,date,{columns}\nParis-0,2099-05-01,{cells}\n")


def test_an_average_night_that_equals_the_limit_is_within_it(import_csv, visitor_client):
    import_csv("id,date,price\n" + "".join(f"Paris-0,2099-05-0{day},10.05\n" for day in (1, 2, 3)))
    (hotel,) = visitor_client.get("hotels/", min_price=10.05, max_price=10.05, **DATES).json()[
        "results"
    ]
    assert hotel["total"] == 30.15


@pytest.mark.parametrize(
    "text",
    ["2027-05-04T00:00:00.000+02:00", "4/5/2027 12:00 AM", "mar. 04/05/2027", "2027-05-04 0:00Z"],
)
def test_time_or_weekday_beside_a_date_is_ignored(text):
    assert to_date(text, day_first=True) == date(2027, 5, 4)


@given(
    st.integers(0, 3000),
    st.sampled_from(["%Y-%m-%dT00:00:00", "%Y%m%d", "%d.%m.%Y", "%a %d %b %Y", "%B %d, %Y"]),
)
def test_common_date_formats_are_parsed(days, date_format):
    day = date(2027, 1, 1) + timedelta(days)
    assert to_date(day.strftime(date_format), day_first=True) == day


def test_deleting_generated_hotels_deletes_their_rates(discounted_hotel):
    Hotel.objects.update(generated=True)
    delete_generated_hotels()
    assert not Rate.objects.exists()


@pytest.mark.parametrize("strategy", ["taste", "popular", "thesis"])
def test_every_strategy_serves_a_dated_page(discounted_hotel, browser, settings, strategy):
    settings.RECOMMENDER = {"BACKGROUND": "off", "STRATEGY": strategy}
    search = DATES | {"max_price": 150}
    browser.get(parse_hotel_links(browser.get("/destinations/paris/", search), "picks")[0])
    assert len(parse_hotel_ids(browser.get("/destinations/paris/", search), "picks")) == 7
    assert len(parse_hotel_ids(browser.get("/taste/"), "clicks")) == 1


def test_rates_alone_price_a_catalogue_with_no_base_prices(import_csv, browser):
    Hotel.objects.update(price=None)
    import_csv("id,date,price\n" + "".join(f"Paris-0,2099-05-0{day},70\n" for day in (1, 2, 3)))
    page = browser.get("/destinations/paris/", DATES | {"max_price": 80})
    assert parse_hotel_ids(page, "results") == [Hotel.objects.get(external_id="Paris-0").pk]
    assert "€210" in browser.get(parse_hotel_links(page, "results")[0]).text


def test_reasons_compare_only_available_hotels(import_csv, client):
    Hotel.objects.update(stars=3, rating=8, distance_km=1, amenities=[])
    expensive_hotels = Hotel.objects.order_by("price")[4:]
    import_csv(
        "id,date,closed\n"
        + "".join(f"{hotel.external_id},2099-05-01,yes\n" for hotel in expensive_hotels)
    )
    page = client.get("/destinations/paris/", DATES)
    assert len(parse_hotel_ids(page, "picks")) == 4
    assert page.text.count("Cheaper than most here") == 1
