"""Fixtures that run hotel imports."""

import io

import pytest

from hotels.importing.hotels import import_hotels
from hotels.importing.options import ImportOptions
from hotels.models import Hotel


@pytest.fixture
def run_import(db):
    def run_import(content, **options):
        data = content.encode() if isinstance(content, str) else content
        return import_hotels(io.BytesIO(data), ImportOptions(**options))

    return run_import


@pytest.fixture
def import_file(run_import):
    def import_file(content, **options):
        report = run_import(content, **options)
        assert report.written, (report.error_message, list(report.row_errors))
        return report

    return import_file


@pytest.fixture
def get_rejection(run_import):
    """Return a function that asserts that an import changes nothing, and returns its errors."""

    def get_rejection(content, **options):
        original_hotels = list(Hotel.objects.order_by("pk").values())
        report = run_import(content, **options)
        assert not report.written
        assert list(Hotel.objects.order_by("pk").values()) == original_hotels
        return "\n".join([report.format_summary(), *report.row_errors])

    return get_rejection


@pytest.fixture
def get_stored(db):
    return lambda *fields: list(
        Hotel.objects.order_by("pk").values_list(*fields, flat=len(fields) == 1)
    )
