import csv
from io import StringIO

import numpy as np
import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from recommender import progress
from recommender.engine.features.types import Items
from recommender.evaluation.choice_log import LoggedSlate, write_log
from recommender.models import Slate, Visitor
from recommender.reporting import choice_export
from tests.support.factories import ApiClient


def get_price(hotel):
    return hotel["price"]


def run_export(*arguments, **options):
    output = StringIO()
    call_command("export_choices", *arguments, catalogue="hotels", stdout=output, **options)
    return list(csv.DictReader(output.getvalue().splitlines()))


def test_numbers_are_formatted_like_python_floats():
    rng = np.random.default_rng(0)
    random_values = rng.normal(size=2000) * 10.0 ** rng.integers(-8, 20, 2000)
    values = [None, True, 3, 0.0, -0.0, 1e-4, 1e15, 1e16, *random_values.tolist()]
    slates = [
        LoggedSlate("a", str(index), Items(["é,"], {"x": [value]} if index else {}), [False])
        for index, value in enumerate(values)
    ]
    write_log(stream := StringIO(), ["x", "absent"], slates)
    assert stream.getvalue().splitlines()[1:] == [
        f"a,{index},1,%C3%A9%2C,0,{'' if value is None else float(value)},"
        for index, value in enumerate(values)
    ]


@pytest.mark.parametrize("has_equal_timestamps", [False, True])
def test_log_is_independent_of_batch_size(visitor_client, monkeypatch, has_equal_timestamps):
    visitor_client.click_best_items(4, get_price, destination="paris")
    if has_equal_timestamps:
        Slate.objects.update(created_at=timezone.now())
    all_rows = run_export()
    assert len(all_rows) == sum(len(slate.items) for slate in Slate.objects.all())
    assert sum(int(row["clicked"]) for row in all_rows) == 4
    monkeypatch.setattr(choice_export, "BATCH_SIZE", 2)
    assert run_export() == all_rows


def test_query_count_is_independent_of_slate_count(visitor_client, django_assert_num_queries):
    visitor_client.click_best_items(4, get_price, destination="paris")
    # One query reads the attributes that the operator has declared.
    with django_assert_num_queries(6):
        run_export()


def test_visitors_option_exports_only_the_newest_visitors(visitor_client, client):
    visitor_client.click_best_items(1, get_price, destination="paris")
    ApiClient(client).consent().click_best_items(1, get_price, destination="paris")
    newest_id, all_rows = str(Visitor.objects.latest("pk").pk), run_export()
    expected_slates = [row["slate"] for row in all_rows if row["visitor"] == newest_id]
    assert 0 < len(expected_slates) < len(all_rows)
    assert [row["slate"] for row in run_export(visitors=1)] == expected_slates
    assert run_export(visitors=3) == all_rows
    with pytest.raises(CommandError, match="from 1 to"):
        run_export(visitors=0)


def test_progress_is_written_only_to_stderr(visitor_client, monkeypatch):
    visitor_client.get_slate(destination="paris")
    expected_rows = run_export()
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", 1e-9)
    assert run_export(stderr=(stderr := StringIO())) == expected_rows
    assert stderr.getvalue() == "Exporting: 1 of 1 slates.\n"


def test_interrupted_export_leaves_no_file_and_existing_file_is_preserved(
    visitor_client, tmp_path, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    visitor_client.get_slate(destination="paris")
    monkeypatch.setattr(progress.tqdm, "update", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_export(str(path := tmp_path / "log.csv"))
    assert not path.exists()
    path.write_text("mine")
    with pytest.raises(CommandError, match="Cannot create"):
        run_export(str(path))
    assert path.read_text() == "mine"
