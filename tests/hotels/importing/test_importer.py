"""Matching, destinations, retirement and atomicity of hotel imports."""

import inspect
import io
import sys
from datetime import date
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from hotels.importing.hotels import import_hotel_records, import_hotels
from hotels.importing.options import ImportOptions
from hotels.importing.rates import InvalidRatesError, RateOptions, import_rate_records
from hotels.models import Destination, Hotel, Rate
from hotels.signals import hotels_changed

HEADER = "id,name,city,price,stars\n"
LYON = HEADER + "1,Ormeval,Lyon,€80,3\n2,Saulebois,Lyon,€90,4\n"
COORDINATES_HEADER = "name,city,lat,lon\n"


def build_csv(count):
    return HEADER + "".join(f"{index},Inn {index},Lyon,€80,3\n" for index in range(count))


def test_update_by_id_preserves_absent_columns(import_file, get_stored):
    import_file(LYON)
    keys = get_stored("pk")
    report = import_file("id,price\n1,85\n2,\n")
    assert (report.added, report.updated, get_stored("pk")) == (0, 2, keys)
    assert get_stored("name", "price", "stars") == [("Ormeval", 85, 3), ("Saulebois", None, 4)]


def test_all_invalid_rows_are_listed_and_nothing_is_written(get_rejection):
    message = get_rejection(
        LYON + "3,A,Nice,€-1,9\n1,B,Nice,€5,1\n4,,Nice,€5,1\n5,C,,€5,1\n6,D,Nice,€5,1"
    )
    assert [line[:6] for line in message.splitlines()[1:]] == [
        f"line {index}" for index in range(4, 8)
    ]
    assert not Destination.objects.exists()


def test_skipped_row_creates_no_destination(import_file, get_stored):
    import_file(LYON + "3,,Nice,€5,1\n", skip_bad_rows=True)
    assert (get_stored("external_id"), Destination.objects.count()) == (["1", "2"], 1)


def test_interrupted_import_is_rolled_back(db):
    def interrupt(stage, completed, total):
        if stage == "Writing":
            assert 0 < Hotel.objects.count() < total
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_hotels(io.BytesIO(build_csv(2100).encode()), ImportOptions(), interrupt)
    assert not Hotel.objects.exists()


def test_signal_is_sent_once_and_not_by_a_dry_run(run_import, import_file, get_stored):
    counts_at_signal = []

    def record_signal(**kwargs):
        counts_at_signal.append(Hotel.objects.count())

    hotels_changed.connect(record_signal)
    assert (run_import(LYON, dry_run=True).added, get_stored("pk"), counts_at_signal) == (2, [], [])
    import_file(LYON)
    assert counts_at_signal == [2]


def test_query_count_is_independent_of_row_count(import_file):
    import_file(build_csv(1))
    counts = []
    for rows in (10, 1000):
        with CaptureQueriesContext(connection) as queries:
            import_file(build_csv(rows))
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_id_collision_requires_id_prefix(import_file, get_rejection, get_stored):
    nice = HEADER + "1,Rivelys,Nice,€70,2\n"
    import_file(LYON)
    assert "--id-prefix" in get_rejection(nice)
    import_file(nice, id_prefix="nice-")
    assert get_stored("external_id") == ["1", "2", "nice-1"]


def test_matching_hotel_can_change_city(import_file, get_stored):
    import_file(LYON)
    import_file("id,name,city\n1,ORMEVAL,Villeurbanne")
    assert get_stored("destination__name", "destination__currency")[0] == ("Villeurbanne", "EUR")


def test_distant_namesake_cannot_reuse_an_id(import_file, get_rejection):
    import_file("id," + COORDINATES_HEADER + "1,Central,Lyon,45.7,4.8")
    assert "belongs to 'Central'" in get_rejection(
        "id," + COORDINATES_HEADER + "1,Central,Nice,43.7,7.2"
    )


def test_rows_without_ids_match_after_reordering_and_corrections(import_file, get_stored):
    import_file(COORDINATES_HEADER + "Paix,Lyon,45.70,4.8\nOrme,Lyon,45.75,4.8")
    import_file(
        COORDINATES_HEADER + "ORME,LYON,45.752,4.8\nPaix,Lyon,45.79,4.8\nPaix,Lyon,45.70,4.8"
    )
    import_file("name,city,stars\nOrme,Lyon,4")
    assert get_stored("latitude", "stars") == [(45.7, None), (45.752, 4), (45.79, None)]


@pytest.mark.parametrize(
    ("rows", "expected_message"),
    [("Paix,3", "give it an id"), ("Orme,3\nORME,4", "repeats line 2"), ("Total,5", "totals")],
)
def test_ambiguous_rows_without_ids_are_rejected(
    import_file, get_rejection, rows, expected_message
):
    import_file(COORDINATES_HEADER + "Paix,Lyon,45.70,4.8\nPaix,Lyon,45.79,4.8")
    assert expected_message in get_rejection(f"name,stars\n{rows}", destination="Lyon")


def test_destination_has_one_currency(import_file, get_rejection, get_stored):
    import_file(LYON + "3,Cimeciel,Bath,£70,3")
    assert get_stored("destination__currency") == ["EUR", "EUR", "GBP"]
    assert "line 2: is in GBP, but" in get_rejection(HEADER + "4,A,Lyon,£70,3")
    assert "one currency" in get_rejection(HEADER + "4,A,Lyon,$70,3")
    assert "one currency" in get_rejection("id,name,city\n1,Ormeval,Bath")


def test_cities_share_region_and_currency(import_file, get_rejection):
    header = "name,city,region,price\n"
    import_file(header + "A,Annecy,Savoie,80\nB,Aix,Savoie,€90\nC,Berlin,Berlin,€5")
    assert set(Destination.objects.values_list("name", "region__name", "currency")) == {
        *(("Annecy", "Savoie", "EUR"), ("Aix", "Savoie", "EUR")),
        *(("Savoie", None, "EUR"), ("Berlin", None, "EUR")),
    }
    import_file(header + "E,Genève,Savoie,CHF 90")
    assert Destination.objects.get(slug="geneve").currency == "CHF"
    assert Destination.objects.get(slug="savoie").currency == "EUR"
    assert "have no currency" in get_rejection(header + "F,Sion,Savoie,90")
    assert "already in Savoie" in get_rejection(header + "D,Aix,Provence,€90")
    assert "inside a region" in get_rejection(header + "D,Savoie,Alpes,€90")


def test_derived_distances_follow_median_centre_and_explicit_ones_are_kept(import_file, get_stored):
    header = "name,city,lat,lon,distance_km\n"
    import_file(header + "A,Lyon,45,4,\nB,Lyon,45.01,4,\nC,Lyon,45.02,4,7")
    assert get_stored("distance_km") == [1.112, 0, 7]
    import_file(header + "D,Lyon,45.03,4,\nE,Lyon,45.04,4,")
    assert get_stored("distance_km") == [2.224, 1.112, 7, 1.112, 2.224]


def test_retire_missing_is_scoped_to_file_destinations_and_reversible(import_file, get_stored):
    import_file(LYON + "3,Rivelys,Nice,€70,2\n")
    assert import_file(HEADER + "1,Ormeval,Lyon,€80,3", retire_missing=True).retired == 1
    assert get_stored("retired") == [False, True, False]
    Hotel.objects.filter(external_id="1").update(retired=True)
    import_file(LYON)
    assert get_stored("retired") == [True, False, False]


def test_skipped_row_is_not_retired(import_file, get_rejection):
    import_file(LYON)
    options = {"retire_missing": True, "skip_bad_rows": True}
    assert import_file(LYON.replace("€90", "free"), **options).retired == 0
    assert "might hide it" in get_rejection(LYON.replace("€90,", ""), **options)


def test_row_without_name_blocks_retire_missing(import_file, get_rejection):
    content = COORDINATES_HEADER + "Paix,Lyon,45.70,4.8\nOrme,Lyon,45.75,4.8"
    import_file(content)
    message = get_rejection(content.replace("Orme", ""), retire_missing=True, skip_bad_rows=True)
    assert "might hide it" in message


def test_generated_hotels_are_deleted_only_by_a_committed_import(
    import_file, get_rejection, get_stored
):
    generated_csv = "id,name,city,price,generated\n1,Made Up,Lyon,£5,yes\n9,Fancied,Bath,£5,yes"
    import_file(generated_csv)
    get_rejection(LYON + "bad")
    assert "2 invented sample hotels removed" in import_file(LYON).format_summary()
    assert (get_stored("generated"), Destination.objects.get().currency) == ([False, False], "EUR")
    assert "has real ones" in get_rejection(generated_csv)


def test_command_prints_notes_and_row_errors(db, tmp_path, capsys):
    path = tmp_path / "hotels.csv"
    path.write_text("name,cost,fax\nA,100,1\nB,-1,2")
    arguments = ["import_hotels", path, "--destination", "Lyon", "--currency", "eur", "--nights=2"]
    with pytest.raises(CommandError, match="line 3: cost '-1'"):
        call_command(*arguments)
    call_command(*arguments, "--skip-bad-rows")
    output = capsys.readouterr()
    assert "Columns not used: fax." in output.out
    assert "line 3" in output.err
    assert Hotel.objects.get().price == 50
    with pytest.raises(CommandError, match="Cannot read"):
        call_command("import_hotels", tmp_path / "absent.csv")


def test_records_import_like_json_and_errors_keep_hints_separate(import_file, get_stored):
    record = {
        "id": "a",
        "name": "Inn",
        "city": "Lyon",
        "price": Decimal("1.250"),
        "amenities": ("spa",),
    }
    report = import_hotel_records([record], ImportOptions())
    assert (report.written, report.hint) == (False, "Give --currency.")
    assert "--" not in report.error_message

    report = import_hotel_records(
        [record, {"id": "b", "name": "Hut"}], ImportOptions(currency="EUR")
    )
    assert report.row_errors.rows == {1: (2, "has no town: add one")}
    assert list(report.row_errors) == ["line 2: has no town: add one. Or give --destination."]

    assert import_hotel_records([record], ImportOptions(currency="EUR")).added == 1
    assert get_stored("name", "price", "amenities") == [("Inn", 1.25, ["spa"])]


def test_rate_records_are_imported_atomically(import_file):
    import_file(LYON)
    record = {"external_id": "1", "date": date(2027, 5, 1), "price": 99.5, "closed": False}
    with pytest.raises(InvalidRatesError) as error:
        import_rate_records([record, record | {"external_id": "9"}], RateOptions())
    assert (list(error.value.row_errors.rows), Rate.objects.count()) == ([1], 0)
    import_rate_records([record], RateOptions())
    assert Rate.objects.values_list("night", "price").get() == (date(2027, 5, 1), 99.5)


def test_import_leaves_no_module_level_cache_of_file_values(import_file):
    import_file("id,name,city,price,amenities,wifi\n1,Inn,Lyon,€80,spa,yes")
    cached_functions = {
        name
        for module_name, module in list(sys.modules.items())
        if module_name.startswith(("hotels.importing", "recommender.tables"))
        for name, value in vars(module).items()
        if hasattr(value, "cache_info") and inspect.signature(value).parameters
    }
    assert cached_functions == set()
