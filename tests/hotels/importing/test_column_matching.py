"""Matching of columns by header words and values, and rows that are not hotels."""

import json

import pytest

from hotels.importing.mapping.columns import ColumnDescription
from hotels.importing.mapping.headers import match_header
from hotels.models import Destination


@pytest.mark.parametrize(
    ("header", "expected_field"),
    [
        *((header, "price") for header in ["property_price", "prices.from"]),
        ("Hôtels", "name"),
        ("Hotelpreis", "price"),
        ("distanceMiles", "distance_km"),
        ("Longitutde", "longitude"),
        ("totalReviews", "review_count"),
        ("nombre d'étoiles", "stars"),
        *((header, None) for header in ["host_name", "cleanliness_rating", "metro_dist"]),
        *((header, None) for header in ["old price", "minimum_nights", "room_name", "city_id"]),
    ],
)
def test_header_is_matched_by_its_words(header, expected_field):
    assert (match_header(header) or [None])[0] == expected_field


def test_values_decide_between_fields_and_columns(import_file):
    report = import_file(
        "Hotel,Town,Rating,Score,Review,Services\nA,Ayr,Good,7.1,12 reviews,8.1\nB,Ayr,Poor,5.2,3,6"
    )
    assert report.unused_columns == ["Rating", "Services"]
    assert report.mapping[3:5] == [
        ColumnDescription("Score", "rating", ["7.1", "5.2"]),
        ColumnDescription("Review", "review_count", ["12 reviews", "3"]),
    ]


@pytest.mark.parametrize(
    ("content", "field", "column"),
    [
        ("name,city,xyz\nA,Ayr,€5\nB,Ayr,€6", "price", "xyz"),
        ("name,city,weekend price\nA,Ayr,5\nB,Ayr,6", "price", "weekend price"),
        ("name,city,netSum\nA,Ayr,5\nB,Ayr,6", "price", "netSum"),
        ("lat,lon,city,xyz\n55,4,Ayr,Elm Inn\n55.1,4,Ayr,Oak Inn", "name", "xyz"),
    ],
)
def test_unused_price_or_name_is_rejected(get_rejection, import_file, content, field, column):
    assert f"--map '{field}={column}'" in get_rejection(content)
    assert import_file(content, map=[f"{field}="]).added == 2


@pytest.mark.parametrize(
    ("cell", "expected"),
    [("US$70", (70, "USD")), ("RM 90", (90, "MYR")), ("120 zł", (120, "PLN"))],
)
def test_local_currency_sign_is_recognised(import_file, get_stored, cell, expected):
    import_file(f"name,city,price\nA,Ayr,{cell}")
    assert get_stored("price", "destination__currency") == [expected]


@pytest.mark.parametrize(
    "content",
    ["name,price,stay length\nA,€300,3 nights\nB,€100,1", "name,Price (2 nights)\nA,€200\nB,€200"],
)
def test_stay_price_is_divided_by_its_nights(import_file, get_stored, content):
    import_file(content, destination="Ayr")
    assert get_stored("price") == [100, 100]


def test_entities_duplicates_and_locations(import_file, get_stored):
    row = 'Elm &amp; Oak,"Harbour, Ayr"\n'
    import_file(f'name,location\n{row}{row}B&copy,"Ayr, United Kingdom"')
    assert get_stored("name", "district", "destination__name") == [
        ("Elm & Oak", "Harbour", "Ayr"),
        ("B&copy", "", "Ayr"),
    ]


def test_units_and_totals_are_skipped_with_a_note(import_file, get_stored):
    report = import_file(
        "name,price,distance,rating\n,EUR,m,/5\nA,80,400,4\nB,90,900,3\nTotal,170,,\n",
        destination="Ayr",
    )
    assert "Skipped: line 2 (units), line 5 (totals or a remark)." in report.notes
    assert get_stored("destination__currency", "distance_km", "rating") == [
        ("EUR", 0.4, 8),
        ("EUR", 0.9, 6),
    ]


def test_geojson_polygon_is_located_at_its_centre(import_file, get_stored):
    feature = {
        "type": "Feature",
        "properties": {"name": "A", "name:de": "B", "addr:city": "Ayr", "internet_access": "wlan"},
        "geometry": {
            "type": "Polygon",
            "coordinates": [[[4, 55], ["4.2", "55"], [4, 55.2], [4, 55]]],
        },
    }
    import_file(json.dumps({"type": "FeatureCollection", "bbox": [4, 55], "features": [feature]}))
    assert get_stored("name", "latitude", "longitude", "amenities") == [("A", 55.1, 4.1, ["wifi"])]


def test_json_cells_are_flattened(import_file, get_stored):
    import_file('name\taddress\tguest_rating\nA\t{"city": "Ayr"}\t[{"score": 4, "max_score": 5}]')
    assert get_stored("destination__name", "rating") == [("Ayr", 8)]


def test_google_typed_amenities_are_read(import_file, get_stored):
    values = {
        "wifi_type": "No charge",
        "parking_type": "Not available",
        "swimming_pool_type": "Indoors",
    }
    attributes = "".join(f'<attr name="{name}">{value}</attr>' for name, value in values.items())
    listing = f"<name>A</name><content><attributes>{attributes}</attributes></content>"
    import_file(f"<listings><listing>{listing}</listing></listings>", destination="Ayr")
    assert get_stored("amenities") == [["wifi", "pool"]]


def test_unnamed_rows_at_one_location_cannot_be_updated_by_order(import_file, get_rejection):
    header, first, second = "city,lat,lon,price\n", "Ayr,55,4,€80\n", "Ayr,55,4,€90\n"
    import_file(header + first + second)
    assert "give it an id" in get_rejection(header + second + first)
    assert "give it an id" in get_rejection(header + second)


def test_case_mapping_does_not_lengthen_a_city_name(import_file):
    import_file(f"name,city\nA,{'İ' * 100}")
    assert len(Destination.objects.get().name) == 100


@pytest.mark.parametrize(
    ("content", "expected_prices"),
    [
        ("name\tprice\nA\t₩81,000\nB\t₩92,500\nC\t₩70,000", [81000, 92500, 70000]),
        ("name\tprice\treviews\nA\tTND 1,200\t2,400 reviews", [1200]),
    ],
)
def test_group_mark_is_inferred_from_currency_or_counts(
    import_file, get_stored, content, expected_prices
):
    import_file(content, destination="Ayr")
    assert get_stored("price") == expected_prices


def test_prices_in_a_currency_with_three_decimals_are_ambiguous(get_rejection):
    content = "name,price\nA,KWD 31.500\nB,KWD 42.250\nC,KWD 28.000"
    assert "--decimal" in get_rejection(content, destination="Ayr")


def test_descriptive_cells_give_stars_flags_and_missing_values(import_file, get_stored):
    import_file(
        "name,rating,score,parking\nA,4-star hotel,8.1,Free private parking\n"
        "B,2-star hotel,No score,No parking",
        destination="Ayr",
    )
    assert get_stored("stars", "rating", "amenities") == [(4, 8.1, ["parking"]), (2, None, [])]


def test_city_cell_is_split_only_at_a_known_city(import_file, get_stored):
    import_file('name,city\nA,"Harbour, Ayr"\nB,Ayr\nC,"Paris, Texas"')
    assert get_stored("district", "destination__name") == [
        ("Harbour", "Ayr"),
        ("", "Ayr"),
        ("", "Paris, Texas"),
    ]
