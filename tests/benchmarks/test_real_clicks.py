"""The real-click benchmark, on generated files in the two challenges' formats."""

import csv
import gzip
from dataclasses import replace
from datetime import UTC, datetime
from io import StringIO

import numpy as np
import pytest
from django.core.management import call_command

from benchmarks.real_clicks import expedia, peers, trivago
from benchmarks.real_clicks.conversion import write_events, write_hotels
from benchmarks.real_clicks.engine import EngineScorer
from benchmarks.real_clicks.measurement import measure_log
from benchmarks.real_clicks.product import score_product
from benchmarks.real_clicks.protocol import (
    SlateTable,
    count_slates,
    select_latest_users,
    split_users,
)
from benchmarks.real_clicks.report import format_results, plot_learning_curves
from hotels.models import Hotel
from recommender import models

START_TIME, USER_COUNT, LIST_SIZE = 1_541_000_000, 40, 6


def generate_trivago_rows():
    """Yield for each user a search, a view, and clickouts on the viewed hotel and on the next."""
    rng = np.random.default_rng(0)
    for user in range(USER_COUNT):
        hotels, row = rng.choice(30, LIST_SIZE, replace=False).astype(str), user % 4
        clickout = {
            "action_type": "clickout item",
            "impressions": "|".join(hotels),
            "prices": "|".join(rng.integers(40, 300, LIST_SIZE).astype(str)),
        }
        actions = [
            {"action_type": "search for destination", "reference": "Annecy, France"},
            {"action_type": "interaction item image", "reference": hotels[row]},
            clickout | {"reference": hotels[row]},
            clickout | {"reference": hotels[row + 1]},
        ]
        for step, action in enumerate(actions, 1):
            yield action | {
                "user_id": f"U{user:02}",
                "session_id": f"S{user}",
                "timestamp": START_TIME + 100 * user + 7 * step,
                "step": step,
                "platform": "FR",
                "city": "Annecy, France",
                "device": "mobile",
            }


def generate_expedia_rows():
    """Yield searches in reverse position order. The best located hotel is clicked or booked."""
    rng = np.random.default_rng(0)
    for search in range(USER_COUNT):
        scores, time = rng.random(LIST_SIZE).round(4), START_TIME + 100 * search
        for row, hotel in enumerate(rng.choice(30, LIST_SIZE, replace=False)):
            is_clicked = row == scores.argmax()
            yield dict.fromkeys(expedia.COLUMNS, "NULL") | {
                "srch_id": search,
                "date_time": f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S}",
                "srch_destination_id": 7,
                "prop_id": hotel,
                "position": LIST_SIZE - row,
                "price_usd": rng.integers(40, 300),
                "prop_starrating": hotel % 6,
                "prop_review_score": hotel % 6,
                "prop_location_score2": scores[row],
                "promotion_flag": hotel % 2,
                "random_bool": search % 2,
                "click_bool": int(is_clicked),
                "booking_bool": int(is_clicked and search % 2),
            }


def write_rows(path, columns, rows):
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture
def trivago_log(tmp_path):
    path = write_rows(tmp_path / "trivago.csv.gz", trivago.COLUMNS, generate_trivago_rows())
    return trivago.read_trivago(path)


@pytest.fixture
def expedia_log(tmp_path):
    path = write_rows(tmp_path / "expedia.csv", expedia.COLUMNS, generate_expedia_rows())
    return expedia.read_expedia(path)


@pytest.fixture(params=["trivago_log", "expedia_log"])
def log(request):
    return request.getfixturevalue(request.param)


def test_converted_files_import_whole(log, db, tmp_path):
    write_hotels(log, tmp_path / "hotels.csv")
    write_events(log.users, tmp_path / "events.csv")
    call_command("import_hotels", tmp_path / "hotels.csv", stdout=StringIO())
    call_command("import_events", tmp_path / "events.csv", catalogue="hotels", stdout=StringIO())
    slate_count = count_slates(log.users)
    assert Hotel.objects.count() == len(log.hotels)
    assert models.Slate.objects.count() == slate_count
    assert models.Event.objects.count() == sum(len(user.events) for user in log.users) - slate_count


def test_file_of_another_format_is_rejected(tmp_path):
    path = write_rows(tmp_path / "train.csv", trivago.COLUMNS, generate_trivago_rows())
    with pytest.raises(ValueError, match="no column named srch_id"):
        expedia.read_expedia(path)


def test_fraction_keeps_whole_users(tmp_path):
    path = write_rows(tmp_path / "train.csv", trivago.COLUMNS, generate_trivago_rows())
    users = trivago.read_trivago(path, 0.5).users
    assert 10 < len(users) < 30
    assert {len(user.events) for user in users} == {5}


def test_split_drops_training_events_after_the_cutoff(trivago_log):
    first_user = trivago_log.users[0]
    first_user.events.append(replace(first_user.slates[0], timestamp=2 * START_TIME))
    training, test = split_users(trivago_log.users)
    assert (len(training), len(test), count_slates(training)) == (26, 14, 52)
    assert select_latest_users(training, 5) == training[-2:]
    assert select_latest_users(training, 0) == []


def test_reciprocal_ranks_of_the_logged_order(trivago_log):
    table = SlateTable(trivago_log.users[1:2])
    expected = {"mrr": [1 / 2, 1 / 3], "mrr_last": [np.nan, 1 / 3], "mrr_new": [np.nan, 1 / 2]}
    for metric, values in expected.items():
        np.testing.assert_allclose(table.compute_metric(metric, -table.positions), values)


def test_ndcg_weights_a_booking_31_times_a_click(expedia_log):
    expedia_log.users[0].slates[0].relevances = np.array([1.0, 0, 5, 0, 0, 0])
    table = SlateTable(expedia_log.users[:1])
    expected = (1 + 31 / 2) / (31 + 1 / np.log2(3))
    assert table.compute_metric("ndcg", -table.positions) == pytest.approx([expected])


def test_last_click_changes_no_feature_or_score(trivago_log, tmp_path):
    rows = list(generate_trivago_rows())
    for row in rows[3::4]:
        row["reference"] = row["impressions"].split("|")[-1]
    changed_log = trivago.read_trivago(write_rows(tmp_path / "changed.csv", trivago.COLUMNS, rows))
    original, changed = SlateTable(trivago_log.users), SlateTable(changed_log.users)
    assert (original.relevances != changed.relevances).any()
    np.testing.assert_array_equal(original.peer_features, changed.peer_features)
    engine = EngineScorer(trivago_log)
    np.testing.assert_equal(engine.score_variants([], original), engine.score_variants([], changed))


def test_hotel_statistics_count_only_earlier_users(trivago_log):
    table = SlateTable(trivago_log.users[:1])
    training_statistics, test_statistics = peers.compute_hotel_statistics(table, table)
    assert not training_statistics[:, :2].any()
    assert np.expm1(test_statistics[:LIST_SIZE, 0]) == pytest.approx([1, 1, 0, 0, 0, 0])


def test_learned_methods_find_the_planted_signal(log, monkeypatch, tmp_path):
    # LightGBM is not a test dependency.
    monkeypatch.setattr(peers, "predict_lambdamart", lambda _, __, rows: np.zeros(len(rows)))
    results = measure_log(log, [0, 1000])
    assert list(results.scores) == [0, count_slates(split_users(log.users)[0])]
    for method in log.variants[0].format_label("Innkling"), peers.LOGIT:
        size = max(results.scores)
        assert results.estimate_metric(log.metrics[0], size, method, peers.LOGGED_ORDER).mean > 0.2
    assert any(
        line.startswith("| Innkling − LambdaMART |  | +") for line in format_results(results)
    )
    plot_learning_curves([results], tmp_path / "accuracy.png")
    assert (tmp_path / "accuracy.png").stat().st_size > 10_000


@pytest.mark.slow
def test_server_api_scores_as_the_engine_does(log):
    # An event log cannot hold a search's attributes, so only the engine can train on them.
    log.variants = [variant for variant in log.variants if not variant.has_search_attributes]
    training, test_users = split_users(log.users)
    test = SlateTable(test_users)
    engine_scores = EngineScorer(log).score_variants(training, test)
    api_scores = score_product(log, training, test)
    for expected, actual in zip(engine_scores.values(), api_scores.values(), strict=True):
        # Taste is sampled, and only the differences within a slate matter.
        differences = actual - expected
        differences -= (test.sum_by_slate(differences) / test.sizes).repeat(test.sizes)
        assert np.abs(differences).mean() < 0.1
