"""Destinations that share a name, and swapped coordinates."""

import pytest

from hotels.models import Destination

HEADER = "name,city,country,lat,lon\n"


@pytest.mark.parametrize("is_one_file", [True, False])
@pytest.mark.parametrize(
    ("rows", "expected_slug"),
    [
        (["A,Perth,Australia,,", "B,Perth,GBR,,"], "perth-gb"),
        (["A,Perth,,-31.9,115.9", "B,Perth,,56.4,-3.4"], "perth-2"),
    ],
)
def test_namesakes_stay_separate(import_file, get_stored, rows, expected_slug, is_one_file):
    for content in 2 * (["\n".join(rows)] if is_one_file else rows):
        import_file(HEADER + content)
    assert get_stored("destination__name", "destination__slug") == [
        ("Perth", "perth"),
        ("Perth", expected_slug),
    ]


def test_spellings_of_a_country_are_one_country(import_file):
    import_file(HEADER + "A,Bonn,,,")
    import_file(HEADER + "B,Bonn,Deutschland,,\nC,Bonn,Germany,,\nD,Bonn,DE,,")
    assert Destination.objects.get().country == "DE"


def test_row_that_fits_both_namesakes_is_rejected(import_file, get_rejection):
    import_file(HEADER + "A,Perth,AU,,\nB,Perth,GB,,")
    assert "could be 'perth' or 'perth-gb'" in get_rejection(HEADER + "C,Perth,,,")


def test_distant_regions_with_one_name_stay_separate(import_file, get_stored):
    import_file("name,city,region,lat,lon\nA,Perth,WA,-31.9,115.9\nB,Seattle,WA,47.6,-122.3")
    assert get_stored("destination__region__slug") == ["wa", "wa-2"]


def test_swapped_coordinates_are_rejected(import_file, get_rejection):
    import_file("id," + HEADER + "1,A,Bonn,,50.7,7.1")
    assert "swapped" in get_rejection("id," + HEADER + "2,B,Bonn,,7.1,50.7")
    assert "swapped" in get_rejection("id,lat,lon\n1,7.1,50.7")
