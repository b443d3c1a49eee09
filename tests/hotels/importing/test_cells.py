"""Parsing of headers and cells in localised and free-form notations."""

from decimal import Decimal

import pytest

from hotels.models import Hotel


def build_column_tsv(header, *cells):
    rows = (f"{index}\tInn {index}\tLyon\t{cell}" for index, cell in enumerate(cells))
    return "\n".join([f"id\tname\tcity\t{header}", *rows])


@pytest.mark.parametrize(
    "header",
    [
        "ID;Hotel_Name;Town;Price (EUR/night);Stars;Rating (out of 5);Distance, km;Facilities",
        "Réf.;Nom de l’hôtel;Ville;Prix TTC en €;Étoiles;Note /5;Distance (km);Équipements",
        "Código;Nombre;Ciudad;Precio (€);Estrellas;Puntuación sobre 5;Distancia km;Servicios",
        "Kennung;Hotelname;Stadt;Preis in EUR;Sterne;Bewertung (1-5);Entfernung in km;Ausstattung",
        "Codice;Nome;Città;prezzo_eur;Stelle;Voto su 5;Distanza (km);Servizi",
    ],
)
def test_headers_are_recognised_in_five_languages(import_file, get_stored, header):
    report = import_file(f"{header};Fax\na;Inn;Lyon;80,50;3;4,5;1,2;Piscina;1")
    fields = ("external_id", "destination__currency", "price", "rating", "distance_km", "amenities")
    assert get_stored(*fields) == [("a", "EUR", 80.5, 9, 1.2, ["pool"])]
    assert report.unused_columns == ["Fax"]


@pytest.mark.parametrize(
    ("field", "header", "cells", "expected"),
    [
        ("price", "price", ["€1,250", "€99.50", "NA"], [1250, 99.5, None]),
        ("price", "price", ["1.250 €", "99,50 €", "ab 80,- EUR"], [1250, 99.5, 80]),
        ("price", "price", ["CHF 1'250.00 per night", "Fr. 90"], [1250, 90]),
        ("price", "price", ["Rs.500", "₹1,25,000"], [500, 125000]),
        ("stars", "stars", ["4-star", "★★★", "2*", "3,5 étoiles", "4/5"], [4, 3, 2, 3.5, 4]),
        ("rating", "rating", ["4.5", "3", "5"] * 4, [9, 6, 10] * 4),
        ("rating", "rating", ["4.5", "8", "9,1"], [4.5, 8, 9.1]),
        ("rating", "rating", ["45", "80", "100"], [4.5, 8, 10]),
        ("rating", "rating", ["4.5/5", "Superb 9 out of 10", "86%"], [9, 9, 8.6]),
        ("review_count", "reviews", ["1.196 avis", "(12)"], [1196, 12]),
        ("distance_km", "distance", ["1,200 m", "1.5 km", "1 mile away"], [1.2, 1.5, 1.609344]),
        ("distance_km", "distance_km", ["2.284", "3.683"], [2.284, 3.683]),
        ("distance_km", "Distance (miles)", ["10"], [16.09344]),
        ("amenities", "amenities", ["", "[]", "NA"], [[], [], None]),
        ("amenities", "amenities", ['{"Free WiFi",Elevator,wlan}'], [["wifi", "lift"]]),
        (
            "amenities",
            "amenities",
            ["A/C; Sauna (hot, dry)"],
            [["air conditioning", "sauna (hot, dry)"]],
        ),
        (
            "amenities",
            "amenities",
            ["spa/pool", "{'bar': True, 'gym': False}"],
            [["spa", "pool"], ["bar"]],
        ),
        ("district", "district", ["Nan", "N/A", "E\u0301toile\xa0 Sud"], ["Nan", "", "Étoile Sud"]),
        ("booking_url", "url", ["www.inn.example/a"], ["https://www.inn.example/a"]),
        (
            "photos",
            "photos",
            ["http://a.example/w,1,http://a.example/2"],
            [["http://a.example/w,1", "http://a.example/2"]],
        ),
    ],
)
def test_cell_is_parsed(import_file, get_stored, field, header, cells, expected):
    import_file(build_column_tsv(header, *cells))
    assert get_stored(field) == expected


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        *(("price", cell) for cell in ["-5", "-€5", "(5)", "5-", "0", "80-120", "1.2k", "inf"]),
        *(("price", cell) for cell in ["90 per week", "1e999", "€5 GBP"]),
        *(("stars", cell) for cell in ["6", "#DIV/0!", "3-4", "2 keys"]),
        ("rating", "11/10"),
        ("review_count", "1.5"),
        ("guests", "0"),
        ("distance", "5 min walk"),
        ("currency", "coins"),
        ("url", "javascript:alert(1)"),
        ("photos", "room.jpg"),
        ("district", "OpÃ©ra"),
        pytest.param("district", "x" * 101, id="long"),
    ],
)
def test_invalid_cell_is_reported_with_line_number(get_rejection, header, cell):
    assert f"line 2: {header} {cell[:60]!r}" in get_rejection(
        build_column_tsv(header, cell), currency="EUR"
    )


@pytest.mark.parametrize(
    ("header", "cells", "option", "field", "expected"),
    [
        ("price_eur", ["1.250", "980"], {"decimal": "comma"}, "price", [1250, 980]),
        ("price", ["$80"], {"currency": "cad"}, "destination__currency", ["CAD"]),
        ("price", ["80"], {"currency": "EUR"}, "destination__currency", ["EUR"]),
        ("rating", ["4.5", "3", "5"], {"rating_scale": 10}, "rating", [4.5, 3, 5]),
        ("rating", ["14", "18"], {"rating_scale": 20}, "rating", [7, 9]),
        ("rating", ["4", "4", "4", "4", "8"], {"rating_scale": 10}, "rating", [4, 4, 4, 4, 8]),
        ("distance", ["400"], {"distance_unit": "m"}, "distance_km", [0.4]),
    ],
)
def test_ambiguous_column_is_rejected_until_option_is_given(
    get_rejection, import_file, get_stored, header, cells, option, field, expected
):
    message = get_rejection(build_column_tsv(header, *cells))
    assert repr(header) in message
    assert f"--{next(iter(option)).replace('_', '-')}" in message
    import_file(build_column_tsv(header, *cells), **option)
    assert get_stored(field) == expected


def test_outlier_does_not_rescale_ratings(import_file, get_stored):
    report = import_file(build_column_tsv("rating", "8.6", "9.1", "78"), skip_bad_rows=True)
    assert get_stored("rating") == [8.6, 9.1]
    assert len(report.row_errors) == 1


def test_decimal_mark_of_other_columns_disambiguates_prices(import_file, get_rejection, get_stored):
    assert "--decimal" in get_rejection(build_column_tsv("price_eur\trating", "1.250\t8.6"))
    import_file(build_column_tsv("price_eur\trating", "1,250\t8.6"))
    assert get_stored("price") == [1250]


@pytest.mark.parametrize(("units_per_km", "count"), [(1, 5), (1000, 5), (1 / 1.609344, 60)])
def test_distance_unit_is_inferred_from_coordinates(import_file, get_stored, units_per_km, count):
    cells = [f"{index * units_per_km:.4f}\t{45 + index / 111.195:.6f}\t4" for index in range(count)]
    import_file(build_column_tsv("distance\tlat\tlon", *cells))
    assert get_stored("distance_km") == pytest.approx(list(range(count)), abs=0.001)


def test_zero_coordinates_and_unreviewed_rating_become_null(import_file, get_stored):
    import_file(build_column_tsv("lat\tlon\trating\treviews", "0\t0\t0\t0"))
    assert get_stored("latitude", "longitude", "rating", "review_count") == [(None, None, None, 0)]


def test_mapped_price_is_divided_by_nights(import_file):
    import_file(build_column_tsv("Total stay", "€100"), map=["price=total_stay"], nights=3)
    assert Hotel.objects.get().price == Decimal("33.33")


@pytest.mark.parametrize("header", ["price\tPrix", "price\tprice", "Price (EUR)\tPrice (GBP)"])
def test_duplicate_field_columns_require_map_option(get_rejection, header):
    assert "--map 'price=" in get_rejection(build_column_tsv(header, "1\t2"), currency="EUR")


@pytest.mark.parametrize(
    ("option", "expected_message"),
    [
        ({"map": ["colour=name"]}, "The fields are"),
        ({"map": ["price=cost"]}, "the columns are: id, name"),
        ({"currency": "$"}, "not a code"),
        ({"nights": 0}, "from 1 to"),
        ({"nights": 2}, "needs a column of prices"),
        ({"encoding": "klingon"}, "not an encoding"),
        ({"destination": "Nice"}, "--map city="),
    ],
)
def test_invalid_option_is_rejected(get_rejection, option, expected_message):
    assert expected_message in get_rejection(build_column_tsv("stars", "3"), **option)
