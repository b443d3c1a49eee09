"""The manual's links resolve, and its settings table and sample files match the code."""

import re
from io import StringIO
from pathlib import Path

import pytest
from django.core.management import call_command

from hotels.models import Hotel, Rate
from recommender.models import ImportedRating

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")]


def read_prose(page):
    return re.sub("```.*?```", "", page.read_text(), flags=re.DOTALL)


def get_anchors(page):
    headings = re.findall("^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in get_anchors(target), f"{name}#{anchor}"


def test_settings_table_lists_every_environment_variable():
    source = "".join(file.read_text() for file in ROOT.glob("config/*.py"))
    documented_names = re.findall(
        r"^\| `([A-Z_]+)` \|", read_prose(ROOT / "docs/running.md"), re.MULTILINE
    )
    assert set(documented_names) == set(
        re.findall(r'"(INNKLING_\w+|DATABASE_URL|REDIS_URL)"', source)
    )


def test_sample_files_import_in_order(db, tmp_path):
    samples = re.findall("```csv\n(.*?)```", (ROOT / "docs/importing.md").read_text(), re.DOTALL)
    for kind, sample in zip(["hotels", "rates", "ratings"], samples, strict=True):
        (tmp_path / kind).write_text(sample)
        call_command(f"import_{kind}", tmp_path / kind, stdout=StringIO())
    assert [model.objects.count() for model in (Hotel, Rate, ImportedRating)] == [2, 2, 3]
