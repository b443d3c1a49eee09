"""Imports of standard feed formats and of generated untidy files."""

import json

import pytest

from hotels.demo import generate_hotel_rows
from hotels.models import Hotel
from tests.hotels.importing import generated_files

PHOTOS = ["https://img.example/1.jpg", "https://img.example/2.jpg"]
EXPECTED = {
    "external_id": "a1",
    "name": "Auberge Ormelac",
    "destination__name": "Annecy",
    "destination__currency": "EUR",
    "district": "Novel",
    "price": 95.5,
    "stars": 3,
    "rating": 9,
    "review_count": 40,
    "latitude": 45.9,
    "longitude": 6.1,
    "amenities": ["wifi"],
    "booking_url": "https://inn.example/a1",
    "photos": PHOTOS,
}
SCHEMA_ORG = {
    "@type": "Hotel",
    "@id": "https://inn.example/#hotel",
    "identifier": {"@type": "PropertyValue", "value": "a1"},
    "name": "Auberge Ormelac",
    "address": {"addressLocality": "Annecy"},
    "geo": {"latitude": "45.9", "longitude": 6.1},
    "starRating": {"ratingValue": "3"},
    "aggregateRating": {"ratingValue": 4.5, "reviewCount": 40},
    "makesOffer": [{"price": 95.5, "priceCurrency": "EUR"}],
    "amenityFeature": [{"name": "Wi-Fi"}, {"name": "Spa", "value": False}],
    "url": "https://inn.example/a1",
    "image": PHOTOS,
}
THESIS = {
    "id": "a1",
    "name": "Auberge Ormelac",
    "is_closed": False,
    "distance": 3.5,
    "rating": 4.5,
    "review_count": 40,
    "price": "95.5",
    "currency": "euro",
    "location": {"city": "Annecy", "neighborhoods": ["Novel", "Nord"]},
    "url": "https://inn.example/a1",
}
LISTING = """<?xml version="1.0"?><listings><title>Feed</title><listing>{}
<name>Auberge Ormelac</name><latitude>45.9</latitude><longitude>6.1</longitude>
<address format="simple"><component name="city">Annecy</component></address></listing></listings>"""
META_XML = LISTING.format(
    """<hotel_id>a1</hotel_id><neighborhood>Novel</neighborhood><base_price>95.5 EUR</base_price>
    <star_rating>3</star_rating><guest_rating><score>90</score><max_score>100</max_score>
    <number_of_reviewers>40</number_of_reviewers></guest_rating><url>https://inn.example/a1</url>"""
    + "".join(f"<image><url>{photo}</url><tag>room</tag></image>" for photo in PHOTOS)
)
META_CSV = (
    "hotel_id,name,address.city,base_price,neighborhood[0],neighborhood[1],image[0].url,image[1].url"
    f"\na1,Auberge Ormelac,Annecy,95.50 EUR,Novel,Nord,{','.join(PHOTOS)}"
)
GOOGLE = LISTING.format(
    "<id>a1</id><content><attributes><website>https://inn.example/a1</website></attributes>"
    + "".join(f'<image type="photo" url="{photo}"><title>Room</title></image>' for photo in PHOTOS)
    + "</content>"
)
FEEDS = {
    "schema.org": (json.dumps(SCHEMA_ORG, indent=1), "district"),
    "schema.org graph": (json.dumps({"@context": "x", "@graph": [SCHEMA_ORG]}), "district"),
    "thesis": (json.dumps([THESIS]), "stars latitude longitude amenities photos"),
    "meta xml": (META_XML, "amenities"),
    "meta csv": (META_CSV, "stars rating review_count latitude longitude amenities booking_url"),
    "google": (GOOGLE, "destination__currency district price stars rating review_count amenities"),
}


@pytest.mark.parametrize("feed", FEEDS)
def test_feed_is_imported_without_options(import_file, feed):
    content, absent_fields = FEEDS[feed]
    import_file(content)
    hotel = Hotel.objects.values(*EXPECTED).get()
    assert {field: value for field, value in hotel.items() if value} == {
        field: value for field, value in EXPECTED.items() if field not in absent_fields.split()
    }


def test_thesis_format_has_metres_and_retired_hotels(import_file, get_stored):
    import_file(json.dumps([THESIS | {"is_closed": True}]))
    assert get_stored("distance_km", "retired") == [(0.0035, True)]


def test_non_lodging_schema_org_type_is_skipped(import_file):
    restaurant = SCHEMA_ORG | {"@type": "Restaurant", "identifier": {"value": "r"}}
    report = import_file(json.dumps([SCHEMA_ORG, restaurant]))
    assert (report.added, "Skipped: record 2 (not a lodging)." in report.notes) == (1, True)


NUMERIC_FIELDS = "price stars rating review_count distance_km latitude longitude"


@pytest.mark.parametrize(
    ("build_file", "absent_fields"),
    [
        (generated_files.build_plain_csv, ""),
        (generated_files.build_french_csv, "review_count"),
        (generated_files.build_scraped_csv, "latitude longitude"),
        (generated_files.build_meta_csv, "distance_km amenities"),
        (generated_files.build_schema_org_jsonl, "distance_km"),
        (generated_files.build_thesis_json, "stars latitude longitude amenities"),
        (generated_files.build_google_xml, "price stars rating review_count distance_km amenities"),
    ],
)
def test_every_format_imports_the_source_values(import_file, get_stored, build_file, absent_fields):
    hotels = generated_files.generate_hotels()
    import_file(build_file(hotels))
    assert get_stored("external_id", "name", "destination__name") == [
        (hotel["id"], hotel["name"], hotel["city"]) for hotel in hotels
    ]
    for field in set(NUMERIC_FIELDS.split()) - set(absent_fields.split()):
        expected = [hotel[field] for hotel in hotels]
        assert [value and float(value) for value in get_stored(field)] == expected, field
    if "amenities" not in absent_fields:
        assert get_stored("amenities") == [hotel["amenities"] for hotel in hotels]


@pytest.mark.parametrize(
    ("build_file", "expected_fragments"),
    [
        (generated_files.build_ambiguous_price_csv, ["'price'", "2.400", "--decimal"]),
        (
            generated_files.build_invalid_rows_csv,
            ["line 3: price", "line 4: stars", "line 5: the id"],
        ),
    ],
)
def test_ambiguous_or_invalid_file_is_rejected(get_rejection, build_file, expected_fragments):
    message = get_rejection(build_file(generated_files.generate_hotels()))
    assert all(fragment in message for fragment in expected_fragments)


@pytest.mark.parametrize(
    ("build_file", "options"),
    [
        (generated_files.build_plain_csv, {}),
        (generated_files.build_registry_csv, {"destination": "Paris"}),
        (
            generated_files.build_anonymous_csv,
            {"destination": "Paris", "currency": "EUR", "map": ["price=stayTotal"], "nights": 2},
        ),
    ],
)
def test_catalogue_import_is_idempotent_and_serves_a_slate(
    import_file, client, build_file, options
):
    hotel_count = 2100  # More than one batch.
    content = build_file(generate_hotel_rows(5, hotel_count))
    assert import_file(content, **options).added == hotel_count
    assert import_file(content, **options).updated == Hotel.objects.count() == hotel_count
    assert not Hotel.objects.filter(distance_km=None).exists()
    body = {"destination": "paris", "size": 7}
    assert len(client.post("/api/v1/slates/", body, "application/json").json()["items"]) == 7
