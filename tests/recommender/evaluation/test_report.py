import re
from base64 import b64decode
from html import unescape
from xml.etree import ElementTree

import pytest

from hotels.demo import generate_hotel_rows
from recommender.evaluation import simulator
from recommender.evaluation.comparison import compare_strategies
from recommender.evaluation.metrics import METRICS
from recommender.evaluation.parallel import WorkerPool
from recommender.evaluation.report import render_report
from recommender.evaluation.simulator import Simulator
from recommender.evaluation.thesis_experiments import ThesisExperiments
from tests.support.factories import build_item_index

SIMULATOR = Simulator(build_item_index(generate_hotel_rows(1, 300)), 0, 2, WorkerPool(1))


def test_json_has_mean_and_standard_error_over_users():
    (run,) = compare_strategies(SIMULATOR, ["popular"], ["budget"], False)
    first, second = run.results.compute_per_user(METRICS["top50"])
    assert first != second
    assert run.to_json()["top50"] == pytest.approx((first + second) / 2, abs=0.005)
    assert run.to_json()["errors"]["top50"] == pytest.approx(abs(first - second) / 2, abs=0.005)


def test_report_has_each_figure_with_its_series(monkeypatch):
    monkeypatch.setattr(simulator, "ROUND_COUNT", 6)
    monkeypatch.setattr(simulator, "WARM_UP_ROUNDS", 1)
    runs = list(compare_strategies(SIMULATOR, ["popular"], ["noisy"], False))
    page = render_report("", runs, ThesisExperiments.run(SIMULATOR))
    figures = re.findall(r'<figcaption>(.*?)</figcaption><img [^>]*base64,([^"]+)"', page)
    error_captions = ["The thesis's MSE", "From the click to the ideal hotel", "top200"]
    assert [unescape(caption).split(":")[0] for caption, _ in figures] == [
        *("top200", "found", "distinct200", "top200 of noisy guests"),
        *error_captions,
        *("All 20 rounds", "The first five rounds", "The last five rounds", "The last ten rounds"),
        *error_captions * 2,
    ]
    series_names = ["popular"] * 4 + ["Clusters"] * 7 + ["500"] * 3 + ["With a search"] * 3
    for name, (_, encoded_svg) in zip(series_names, figures, strict=True):
        assert name in ElementTree.fromstring(b64decode(encoded_svg)).itertext()
