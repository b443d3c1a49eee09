"""The import_ratings and evaluate_ratings commands."""

import io
import json

import numpy as np
import pytest
from django.core.management import CommandError, call_command

from recommender.evaluation.cross_validation import generate_ratings
from recommender.models import ImportedRating

CLEAN = "user,hotel,rating\nann,Paris-0,4.5\nann,Paris-1,0\nbob,Paris-0,2\n"
OUT_OF_5 = "--rating-scale", "5"


@pytest.fixture
def run_command(tmp_path):
    def run_command(name, text, *options):
        (tmp_path / "file").write_text(text)
        output = io.StringIO()
        call_command(name, str(tmp_path / "file"), *options, stdout=output, stderr=io.StringIO())
        return output.getvalue()

    return run_command


def get_ratings():
    return list(ImportedRating.objects.order_by("pk").values_list("rating", flat=True))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, OUT_OF_5),
        (CLEAN.replace(",", ";").replace(".", ",").replace("rating", "Score (out of 5)"), ()),
        (CLEAN.replace("user", "who"), (*OUT_OF_5, "--map", "user=who")),
        ("userId,hotel_id,rating\nann,Paris-0,90%\nann,Paris-1,0/5\nbob,Paris-0,4/10\n", ()),
    ],
)
def test_ratings_are_stored_out_of_ten_without_user_ids(paris, run_command, text, options):
    assert "3 ratings by 2 users of 2 hotels" in run_command("import_ratings", text, *options)
    assert get_ratings() == [9, 0, 4]
    assert not ImportedRating.objects.filter(rater__in=["ann", "bob"])


def test_second_file_updates_or_replaces_ratings(paris, run_command):
    second_file = "user,hotel,rating\nbob,Paris-0,3\nbob,Paris-0,5\n"
    run_command("import_ratings", CLEAN, *OUT_OF_5)
    run_command("import_ratings", second_file, *OUT_OF_5, "--dry-run")
    assert get_ratings() == [9, 0, 4]
    assert "replaced by a later row" in run_command("import_ratings", second_file, *OUT_OF_5)
    assert get_ratings() == [9, 0, 10]
    run_command("import_ratings", second_file, *OUT_OF_5, "--replace")
    assert get_ratings() == [10]


@pytest.mark.parametrize("row", ["cy,Rome-1,3", "cy,Paris-0,6", ",Paris-0,3", "cy,Paris-0,", "cy"])
def test_invalid_row_rejects_file_unless_skipped(paris, run_command, row):
    with pytest.raises(CommandError, match="line 5"):
        run_command("import_ratings", f"{CLEAN}{row}\n", *OUT_OF_5)
    assert get_ratings() == []
    assert "line 5" in run_command(
        "import_ratings", f"{CLEAN}{row}\n", *OUT_OF_5, "--skip-bad-rows"
    )
    assert get_ratings() == [9, 0, 4]


def test_ambiguous_scale_requires_option(paris, run_command):
    with pytest.raises(CommandError, match="--rating-scale"):
        run_command("import_ratings", "user,hotel,rating\nann,Paris-0,4\n")


def test_predictors_outperform_global_mean(run_command):
    ratings = generate_ratings(80, 40, 1500, np.random.default_rng(0))
    rows = [
        f"u{user},i{item},{rating}"
        for user, item, rating in zip(ratings.users, ratings.items, ratings.values, strict=True)
    ]
    errors = json.loads(
        run_command("evaluate_ratings", "\n".join(["user,item,rating", *rows]), "--json")
    )
    baseline_rmse = errors.pop("global_mean")["rmse"]
    assert baseline_rmse == pytest.approx(ratings.values.std(), abs=0.01)
    assert set(errors) == {"user_knn", "item_knn", "factors"}
    assert all(0.6 < error["rmse"] < baseline_rmse for error in errors.values())


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (CLEAN, "at least 5"),
        ("user,rating\na,1\n", "no item"),
        (f"{CLEAN}a,b,1/5\na,c,1/10", "scales"),
    ],
)
def test_evaluate_ratings_reports_invalid_input(run_command, text, expected_message):
    with pytest.raises(CommandError, match=expected_message):
        run_command("evaluate_ratings", text)


def test_similar_user_ids_are_reported(paris, run_command):
    assert "two users" not in run_command("import_ratings", CLEAN, *OUT_OF_5)
    report = run_command("import_ratings", f"{CLEAN}Ann,Paris-0,1\n", *OUT_OF_5)
    assert "'Ann' and 'ann' are two users" in report
    assert get_ratings() == [9, 0, 4, 2]


def test_report_is_printed_on_an_ascii_terminal(paris, tmp_path, monkeypatch):
    (tmp_path / "file").write_text(f"{CLEAN}Ánn,Paris-0,1\n")
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    call_command("import_ratings", tmp_path / "file", *OUT_OF_5)
    terminal.seek(0)
    assert r"'\xc1nn' are two users" in terminal.read()
