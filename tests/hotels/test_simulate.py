"""The simulate command. It uses no database, and pytest-django fails any test that does."""

import csv
import io
import json
import re

import pytest
from django.core.management import CommandError, call_command

from hotels.demo import generate_hotel_rows
from hotels.importing.in_memory import load_destination_items
from hotels.importing.options import ImportOptions
from recommender.evaluation.sessions import run_session
from tests.hotels.importing import generated_files

TWO_CITIES = (
    "name,city,price,latitude,longitude\nA,Paris,90,48,2\nB,Paris,80,48.02,2\nC,Nice,70,,\n"
)


@pytest.fixture
def catalogue(tmp_path):
    path = tmp_path / "<hotels>.csv"
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["name", "price", "stars", "rating"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(generate_hotel_rows(1, 300))
    return path


def run_simulate(path, *options):
    output = io.StringIO()
    arguments = ["--catalogue", path, "--count=2", "--jobs=1", "--strategy=popular", *options]
    call_command("simulate", *arguments, stdout=output, stderr=io.StringIO())
    return output.getvalue()


def test_table_has_five_user_kinds_with_standard_errors(catalogue):
    table = run_simulate(catalogue)
    assert re.search(r"popular +thesis +noisy +linear +budget +drift\n", table)
    assert re.search(r"top200( +[\d.]+ ± [\d.]+){5}\n", table)


def test_json_output_has_metrics_and_errors(catalogue):
    result = json.loads(run_simulate(catalogue, "--guests=budget", "--json"))
    assert (result["strategy"], result["guests"], result["n"]) == ("popular", "budget", 2)
    assert 0 <= result["top10"] <= result["top200"] <= 100
    # For two users, mean ± standard error gives their two values, which are percentages.
    errors = {metric: result["errors"][metric] for metric in ("top10", "top200")}
    for metric, error in errors.items():
        assert 0 <= error <= min(result[metric], 100 - result[metric]) + 1e-9
    assert any(errors.values())


def test_report_is_self_contained(catalogue, tmp_path, monkeypatch):
    def run_short_session(guest, server, rng, rounds=0, searches_first=False):
        return run_session(guest, server, rng, 2, searches_first) * 10

    monkeypatch.setattr("recommender.evaluation.simulator.run_session", run_short_session)
    run_simulate(catalogue, "--guests=noisy", "--report", tmp_path / "report")
    page = (tmp_path / "report" / "index.html").read_text()
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    assert page.count("<figure>") == 17
    assert "1,975" in page
    assert "&lt;hotels&gt;.csv" in page


def test_one_city_is_loaded_with_derived_distances(tmp_path):
    (path := tmp_path / "towns.csv").write_text(TWO_CITIES)
    hotels = load_destination_items(path, ImportOptions(destination="paris"))
    assert hotels.column("price") == [90, 80]
    assert hotels.column("distance_km") == pytest.approx([1.11, 1.11], abs=0.01)


def test_json_lines_and_csv_give_the_same_features(tmp_path):
    hotels = generated_files.generate_hotels()
    (tmp_path / "csv").write_bytes(generated_files.build_plain_csv(hotels))
    (tmp_path / "jsonl").write_bytes(generated_files.build_schema_org_jsonl(hotels))
    csv_items, jsonl_items = (
        load_destination_items(tmp_path / name, ImportOptions()) for name in ("csv", "jsonl")
    )
    assert len(csv_items) == len(hotels)
    for feature in ("price", "stars", "rating"):
        assert jsonl_items.column(feature) == csv_items.column(feature)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, [], "No such file"),
        (TWO_CITIES, [], "several towns: Paris, Nice"),
        (TWO_CITIES, ["--destination=Rome"], "none is Rome"),
        (TWO_CITIES, ["--destination=Nice", "--guests=district"], "need hotels with coordinates"),
        (TWO_CITIES, ["--count=1"], "must be from 2"),
        ("name,price\nA,-5\nB,7\n", [], "skip-bad-rows"),
    ],
)
def test_invalid_input_is_reported(tmp_path, content, options, message):
    if content:
        (tmp_path / "hotels.csv").write_text(content)
    with pytest.raises(CommandError, match=message):
        run_simulate(tmp_path / "hotels.csv", *options)
