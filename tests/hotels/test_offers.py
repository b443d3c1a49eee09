"""Room types, calendars, currencies, details and attributes."""

import io
from datetime import date, timedelta
from itertools import combinations_with_replacement
from zipfile import ZipFile

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hotels.catalogue import HOTELS, get_exchange_rates
from hotels.importing.exchange_rates import read_exchange_rates, write_exchange_rates
from hotels.importing.export import export_hotels
from hotels.importing.hotels import import_hotels
from hotels.importing.options import ImportOptions
from hotels.importing.rates import RateOptions, import_rate_records
from hotels.importing.storage.transactions import import_transaction
from hotels.importing.storage.upsert import delete_generated_hotels
from hotels.models import Attribute, Destination, ExchangeRate, Hotel, RoomRateBlock, RoomType
from hotels.presentation.reasons import format_reason
from hotels.pricing import OfferRequest, Party, Stay, list_room_options, quote_hotels
from operations.management.commands.demo import Command
from recommender.candidates.context import get_serving_context
from recommender.host import Search
from tests.support.accounts import create_staff_client
from tests.support.factories import parse_hotel_links

FIRST_NIGHT = date(2099, 5, 1)
STAY = Stay(FIRST_NIGHT, date(2099, 5, 3))
HOTELS_CSV = """id,name,city,region,price,Street address,Description,Property type,Beach,Brand
a,Lac,Annecy,Alpes,€100,1 quai Sud,"Calm.
<b>Bright</b>.",Hostel,1.5,Acme
b,Pont,Genève,Alpes,CHF 90,,,,0.2,
"""
CENTS = st.none() | st.integers(1, 40)
RATES = st.fixed_dictionaries(
    {
        "cents": CENTS,
        "closed": st.sampled_from([False] * 7 + [True]),
        "min_stay": st.sampled_from([None, None, None, 2, 3]),
        "rooms_left": st.none() | st.integers(0, 4),
    }
)
ROOMS = st.fixed_dictionaries(
    {
        "capacity": st.integers(1, 5),
        "breakfast": st.booleans(),
        "cents": CENTS,
        "rates": st.lists(RATES, min_size=2, max_size=2),
    }
)


def import_text(text, **options):
    report = import_hotels(io.BytesIO(text.encode()), ImportOptions(**options))
    assert report.written, (report.error_message, list(report.row_errors))


@pytest.fixture
def hotel(db):
    import_text(HOTELS_CSV, attribute=["number:beach_km=Beach", "label:chain=Brand"])
    return Hotel.objects.get(external_id="a")


def compute_totals(rooms, has_calendar, request):
    """Return the sorted (cents, estimated rooms) of every valid combination, by brute force."""
    totals = []
    for indices in combinations_with_replacement(range(len(rooms)), request.party.rooms):
        chosen = [rooms[index] for index in indices]
        nights = [
            (rooms[index], rate, indices.count(index))
            for index in indices
            for rate in rooms[index]["rates"]
        ]
        if sum(room["capacity"] for room in chosen) >= request.party.guests and all(
            (rate["cents"] or (room["cents"] and not has_calendar))
            and not rate["closed"]
            and (rate["min_stay"] or 0) <= 2
            and (rate["rooms_left"] is None or rate["rooms_left"] >= count)
            and room["breakfast"] >= request.breakfast
            for room, rate, count in nights
        ):
            estimate_count = sum(
                any(not rate["cents"] for rate in room["rates"]) for room in chosen
            )
            totals.append(
                (sum(rate["cents"] or room["cents"] for room, rate, _ in nights), estimate_count)
            )
    return sorted(totals)


@settings(max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.tuples(st.lists(ROOMS, min_size=1, max_size=5), st.booleans()), min_size=1, max_size=4
    ),
    st.integers(1, 4),
    st.integers(0, 5),
    st.booleans(),
)
def test_quotes_and_options_match_brute_force(db, specs, room_count, child_count, breakfast):
    request = OfferRequest(STAY, Party(room_count, (7,) * child_count, room_count), breakfast)
    assert OfferRequest.from_occasion(request.occasion) == request
    with transaction.atomic():
        city = Destination.objects.create(name="Aix", slug="aix", currency="EUR")
        hotels = Hotel.objects.bulk_create(
            Hotel(external_id=str(index), name="H", destination=city, has_calendar=has_calendar)
            for index, (_, has_calendar) in enumerate(specs)
        )
        records = []
        for hotel, (rooms, _) in zip(hotels, specs, strict=True):
            for code, room in enumerate(rooms):
                hotel.room_types.create(
                    code=f"r{code}",
                    capacity=room["capacity"],
                    breakfast=room["breakfast"],
                    price=room["cents"] and room["cents"] / 100,
                )
                records += [
                    rate
                    | {
                        "id": hotel.external_id,
                        "room_id": f"r{code}",
                        "date": str(night),
                        "price": rate["cents"] and rate["cents"] / 100,
                    }
                    for night, rate in zip(STAY.dates, room["rates"], strict=True)
                ]
        import_rate_records(records, RateOptions())
        quotes = quote_hotels(Hotel.objects.all(), request)
        for hotel, spec in zip(hotels, specs, strict=True):
            expected, quote = compute_totals(*spec, request), quotes[str(hotel.pk)]
            expected_offers = [(cents, bool(count)) for cents, count in expected[:12]]
            options = list_room_options(hotel, request).options
            assert [
                (option.total * 100, option.is_estimate) for option in options
            ] == expected_offers
            actual = [(round(quote["price"] * 200), quote["is_estimate"])] if quote else []
            assert actual == expected_offers[:1]
        transaction.set_rollback(True)


def test_staff_api_writes_and_reads_rooms_ranges_and_the_calendar(hotel):
    def get_price(**party):
        index = get_serving_context(
            HOTELS, "annecy", OfferRequest(STAY, Party(**party)).occasion
        ).item_index
        return index.numeric_values["price"][0] if index.available[0] else None

    client = create_staff_client()
    room = {"external_id": "a", "room_id": "D", "capacity": 2, "price": 80}
    assert client.post("staff/rooms/", rooms=[room]).json()["written"]
    assert [get_price(adults=4), get_price(adults=4, rooms=2)] == [None, 160]
    rate = {
        "external_id": "a",
        "room_id": "D",
        "date": "2099-04-29",
        "last_night": "2099-05-01",
        "price": 60,
    }
    response = client.post(
        "staff/rates/", rates=[rate, rate | {"room_id": "X"}], skip_bad_rows=True
    )
    assert "'X' is unknown" in response.json()["skipped"][0]["message"]
    assert get_price(adults=2) == 70
    client.post("staff/rates/", rates=[rate], calendar=True)
    assert get_price(adults=2) is None
    stored = client.get(
        "staff/rates/", external_id="a", first_night="2099-04-30", last_night="2099-06-01"
    ).json()
    assert stored["calendar"]
    assert [(row["date"], row["price"]) for row in stored["rates"]] == [
        ("2099-04-30", 60),
        ("2099-05-01", 60),
    ]
    assert (
        "0 added, 0 updated" in client.post("staff/rooms/", rooms=stored["rooms"]).json()["summary"]
    )


def test_calendar_hotel_without_rooms_is_on_sale_only_with_rates(hotel):
    def get_quote():
        return quote_hotels(Hotel.objects.all(), OfferRequest(STAY))[str(hotel.pk)]

    assert get_quote()["is_estimate"]
    import_rate_records(
        [{"id": "a", "date": "2099-05-01", "price": 50}], RateOptions(calendar=True)
    )
    assert get_quote() is None
    import_rate_records(
        [{"id": "a", "check_in": "2099-05-01", "check_out": "2099-05-03", "price": 50}],
        RateOptions(),
    )
    assert get_quote() == {"price": 50, "local_price": 50, "is_estimate": 0}


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "Date, USD, CHF, \n07 January 2027, 1.1, 0.9, \n",
        "Date,USD,CYP,CHF,\n2027-01-07,1.1,N/A,0.9,\n2007-01-05,1.3,0.5,1.6,\n",
        "<g:Envelope xmlns:g='urn:g' xmlns='urn:e'><Cube><Cube time='2027-01-07'>"
        "<Cube currency='USD' rate='1.1'/>"
        "<Cube currency='CHF' rate='0.9'/></Cube></Cube></g:Envelope>",
    ],
)
def test_ecb_formats_give_the_latest_rates(text, is_zipped):
    content = io.BytesIO(b"" if is_zipped else text.encode())
    if is_zipped:
        with ZipFile(content, "w") as archive:
            archive.writestr("eurofxref", text)
    rates = read_exchange_rates(io.BytesIO(content.getvalue()))
    assert {rate.currency: rate.rate for rate in rates} == {"USD": 1.1, "CHF": 0.9}
    assert {rate.date for rate in rates} == {date(2027, 1, 7)}


def test_region_compares_prices_in_its_currency_and_stale_rates_are_not_displayed(hotel):
    def get_prices(scope, occasion=None):
        return list(get_serving_context(HOTELS, scope, occasion).item_index.items.column("price"))

    today = timezone.now().date()
    assert get_prices("alpes") == [100, None]
    write_exchange_rates(
        [ExchangeRate("CHF", 0.75, today), ExchangeRate("USD", 2, today - timedelta(8))]
    )
    assert get_prices("alpes") == get_prices("alpes", STAY.occasion) == pytest.approx([100, 120])
    assert get_prices("geneve") == [90]
    assert get_exchange_rates().convert_amount(90, "CHF", "EUR") == (120, "EUR", True)
    assert get_exchange_rates().convert_amount(90, "CHF", "USD") == (90, "CHF", False)
    write_exchange_rates([ExchangeRate("USD", 1.5, today)])
    assert get_exchange_rates().convert_amount(90, "CHF", "USD") == (180, "USD", True)


def test_details_and_attributes_survive_updates_and_an_export(hotel):
    import_text("id,beach_km\na,3\n")
    output = io.StringIO()
    export_hotels(Hotel.objects.all(), output)
    Hotel.objects.all().delete()
    Attribute.objects.all().delete()
    import_text(output.getvalue())
    fields = "address", "description", "property_type", "attributes"
    assert Hotel.objects.values_list(*fields).get(external_id="a") == (
        "1 quai Sud",
        "Calm.\n<b>Bright</b>.",
        "hostel",
        {"beach_km": 3, "chain": "Acme"},
    )
    index = get_serving_context(HOTELS, "alpes").item_index
    assert index.get_filter_mask(Search(at_most={"number_beach_km": 1})).tolist() == [False, True]
    assert index.get_filter_mask(Search(tags={"label_chain": ["Acme"]})).tolist() == [True, False]
    import_text("id,name,city,beach_km\nc,Parc,Annecy,9\n")
    index = get_serving_context(HOTELS, "annecy").item_index
    assert "number_beach_km" in [encoder.name for encoder in index.basis.encoders]


def test_admin_edits_rates_and_attributes_and_warns_about_overrides(hotel, admin_client):
    url, night = f"/admin/hotels/hotel/{hotel.pk}/", timezone.localdate()
    assert (
        "77.00" in admin_client.post(f"{url}rates/", {"date": night, "price": 77}, follow=True).text
    )
    form = admin_client.get(f"{url}change/").context["adminform"].form
    data = {field.name: field.value() for field in form if field.value() is not None}
    page = admin_client.post(f"{url}change/", data | {"price": 5, "label_chain": "B"}, follow=True)
    assert "does not apply to the coming nights that have a rate: 1" in page.text
    admin_client.post(
        "/admin/hotels/roomtype/add/",
        {"hotel": hotel.pk, "code": "F", "name": "Loft", "capacity": 4, "price": 9},
    )
    assert Hotel.objects.values_list("price", "max_guests", "attributes").get(pk=hotel.pk) == (
        9,
        4,
        {"beach_km": 1.5, "chain": "B"},
    )
    assert "has room types" in admin_client.post(f"{url}rates/", {"date": night, "price": 7}).text
    assert "Loft" in admin_client.get(f"{url}rates/").text
    assert admin_client.get(f"{url}change/").status_code == 200


def test_demo_offers_are_served_and_deleted_with_their_hotels(db, client):
    Command().prepare_database()
    check_in = timezone.localdate() + timedelta(9)
    dates = Stay(check_in, check_in + timedelta(2)).occasion
    links = parse_hotel_links(client.get("/destinations/annecy/", dates), "picks")
    assert client.get(links[0], follow=True).status_code == 200
    assert format_reason(["tag:label_chain:Acme"]).endswith("hotels with Chain: Acme")
    assert format_reason(["merit:number_metro_minutes:"]).endswith("Minutes to the metro")
    assert RoomRateBlock.objects.exists()
    with import_transaction():
        delete_generated_hotels()
    assert not any(model.objects.exists() for model in (RoomType, RoomRateBlock, ExchangeRate))
