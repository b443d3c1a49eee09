"""Inputs that a naive importer would accept and misread."""

import pytest


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("name,rating\nA,0.86\nB,0.9\nC,0.7", "--rating-scale"),
        ("name,rating\nA,86%\nB,8.6", "--rating-scale"),
        ("name,price,nights\nA,€700,7\nB,€90,", "no valid number of nights"),
        ("name,distance\nA,0.4 m", "may be in miles"),
        ('{"id": ["a", "b"], "name": ["A", "B"]}', "holds several hotels"),
    ],
)
def test_ambiguous_input_is_rejected(get_rejection, content, expected_message):
    assert expected_message in get_rejection(content, destination="Paris")


def test_options_resolve_fractional_ratings_and_stay_prices(import_file, get_stored):
    import_file("name,city,rating,price,nights\nA,Nice,0.86,€700,7", rating_scale=1, nights=7)
    assert get_stored("rating", "price") == [(8.6, 100)]


@pytest.mark.parametrize("wrapper", ["{}", "<hotels>{}</hotels>"])
def test_xml_records_include_attributes(import_file, get_stored, wrapper):
    hotels = (
        '<hotel name="Inn" city="Reno"/><hotel name="Lodge" city="Reno">'
        '<price currency="USD">90</price><distance unit="m">500</distance></hotel>'
    )
    import_file(f'<feed><link rel="self" href="x"/>{wrapper.format(hotels)}</feed>', currency="EUR")
    assert get_stored("name", "destination__currency", "price", "distance_km") == [
        ("Inn", "USD", None, None),
        ("Lodge", "USD", 90, 0.5),
    ]


def test_google_listing_attributes_are_imported(import_file, get_stored):
    values = {"star_rating": 4, "capacity": 3, "ac": "Yes", "pool": "No"}
    attributes = "".join(
        f'<client_attr name="{name}">{value}</client_attr>' for name, value in values.items()
    )
    listing = f"<name>Inn</name><content><attributes>{attributes}</attributes></content>"
    import_file(f"<listings><listing>{listing}</listing></listings>", destination="Nice")
    assert get_stored("stars", "max_guests", "amenities") == [(4, 3, ["air conditioning"])]


@pytest.mark.parametrize("name", ["Città Vecchia", "Caffè Più"])
def test_short_western_file_detected_as_cyrillic_is_rejected(
    get_rejection, import_file, get_stored, name
):
    content = f"id,name,city,price\n1,{name},Forlì,".encode("cp1252")
    assert "garbled by a wrong encoding. Give --encoding" in get_rejection(
        content, encoding="cp1251"
    )
    import_file(content, encoding="cp1252")
    assert get_stored("name") == [name]
