import io
import json
from math import log

import numpy as np
import pytest
from django.core.management import CommandError, call_command

from recommender.engine.features.types import Items
from recommender.engine.strategies.baselines import PopularityStrategy
from recommender.engine.taste.strategy import TasteStrategy
from recommender.evaluation.choice_log import ChoiceLog, LoggedSlate, write_log
from recommender.evaluation.parallel import WorkerPool
from recommender.evaluation.replay import Prediction, replay_log, score_predictions


def generate_log(choose, visitor_count=12, slate_count=8):
    rng, logged_slates = np.random.default_rng(0), []
    for visitor in range(visitor_count):
        for slate in range(slate_count):
            sizes = rng.permutation(30)[:3].tolist()
            shown = Items([str(size) for size in sizes], {"size": sizes})
            clicked = [size == choose(visitor, sizes) for size in sizes]
            logged_slates.append(LoggedSlate(str(visitor), str(slate), shown, clicked))
    return ChoiceLog(["size"], logged_slates)


def choose_by_segment(visitor, sizes):
    return max(sizes) if visitor % 4 < 2 else min(sizes)


def run_replay(log, strategy):
    return replay_log(log, strategy, workers=WorkerPool(1))


def test_each_click_is_scored():
    metrics = score_predictions([Prediction(np.array([0.5, 0.3, 0.2]), True, np.array([0, 2]))], 0)
    assert (metrics.click_count, metrics.hit, metrics.mrr) == pytest.approx((2, 1 / 2, 2 / 3))
    assert metrics.log_loss == pytest.approx(-(log(0.5) + log(0.2)) / 2)


def test_the_logged_order_is_scored_on_the_same_clicks():
    predictions = [
        Prediction(np.array([0.1, 0.9]), True, np.array([click]), click) for click in (0, 1)
    ]
    value, difference, _ = score_predictions(predictions, 0).paired_metrics["mrr"]
    assert (value.mean, *difference) == pytest.approx((0.75, 0, 0.5 / 2**0.5))


def test_tie_scores_its_random_expectation():
    metrics = score_predictions([Prediction(np.zeros(2), False, np.array([0]))], 1)
    assert (metrics.hit, metrics.mrr, metrics.log_loss) == pytest.approx((0.5, 0.75, log(2)))


def test_only_a_personal_strategy_predicts_visitors_who_disagree():
    personalised, popular = (
        run_replay(generate_log(choose_by_segment), TasteStrategy),
        run_replay(generate_log(choose_by_segment), PopularityStrategy),
    )
    assert personalised.click_count == popular.click_count == 6 * 7
    assert personalised.hit > 0.8
    assert popular.hit < 0.6


def test_a_choice_is_not_used_to_predict_itself():
    random_positions = np.random.default_rng(1).integers(3, size=30)
    random_log = generate_log(
        lambda visitor, sizes: sizes[random_positions[(sum(sizes) + visitor) % 30]], 60, 3
    )
    assert run_replay(random_log, TasteStrategy).hit < 0.5


def test_uncalibrated_scores_get_a_fitted_temperature():
    assert run_replay(
        generate_log(lambda _, sizes: max(sizes), 40), PopularityStrategy
    ).log_loss < 0.7 * log(3)


def test_a_slate_with_no_click_is_not_scored():
    log = generate_log(choose_by_segment, 2, 3)
    log.slates.insert(3, LoggedSlate("1", "idle", log.slates[0].shown, [False] * 3))
    assert run_replay(log, PopularityStrategy).click_count == 2


def test_the_command_prints_json(tmp_path):
    path, stdout = tmp_path / "log.csv", io.StringIO()
    with path.open("w", encoding="utf-8-sig") as file:
        write_log(file, *generate_log(choose_by_segment, 4, 3))
    call_command("replay", path, "--strategy=popular", "--json", stdout=stdout)
    printed = json.loads(stdout.getvalue())
    assert list(printed)[:4] == ["n", "hit", "mrr", "log_loss"]
    assert printed["difference"]["mrr"] == pytest.approx(
        printed["mrr"] - printed["logged_order"]["mrr"], abs=2e-4
    )
    assert printed["standard_error"].keys() == {"hit", "mrr"}
    assert printed["n"] == 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read"),
        ("visitor".encode("utf-16"), "not UTF-8"),
        (b"visitor,slate\n", "Line 1: the header lacks position, item, clicked"),
        (b"visitor,slate,position,item,clicked\n", "nothing to predict"),
    ],
)
def test_the_command_explains_a_bad_log(tmp_path, content, message):
    if content:
        (tmp_path / "log.csv").write_bytes(content)
    with pytest.raises(CommandError, match=message):
        call_command("replay", tmp_path / "log.csv")


@pytest.mark.parametrize("is_file", [True, False])
def test_the_command_replays_an_event_log(paris, tmp_path, is_file):
    hotels = [f"Paris-{index},Hotel {index},Town {index % 2},90,EUR" for index in range(5)]
    (hotel_path := tmp_path / "hotels.csv").write_text(
        "\n".join(["id,name,city,price,currency", *hotels])
    )
    rows = ["user,time,type,hotel,list,position,price"]
    for user in range(10):
        prefix, viewed = f"u{user},2026-01-{user + 10}T10:00", f"Paris-{1 + user % 2 * 2}"
        rows += [f"{prefix}:00Z,view,{viewed},,,", f"{prefix}:09Z,click,{viewed},L,,"]
        rows += [f"{prefix}:05Z,impression,Paris-{index},L,{index + 1},80" for index in range(5)]
        rows.append(f"{prefix}:05Z,impression,gone,L,6,80")
    (path := tmp_path / "events.csv").write_text("\n".join(rows))
    stdout, stderr, source = io.StringIO(), io.StringIO(), hotel_path if is_file else "hotels"
    call_command("replay", path, f"--catalogue={source}", "--json", stdout=stdout, stderr=stderr)
    printed = json.loads(stdout.getvalue())
    assert (printed["n"], printed["mrr"], printed["logged_order"]["mrr"]) == (4, 1, 0.375)
    assert printed["standard_error"]["mrr"] == 0.0625
    assert "'gone'" in stderr.getvalue()
