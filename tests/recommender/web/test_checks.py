"""System checks of the settings and the catalogues."""

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.db.models import Count

from recommender import checks
from recommender.conf import get_config
from recommender.host import Number, Place, Scorer, Tags, ranked
from tests.bookshop.models import Magazine


def get_check_errors():
    return [f"{error.id}: {error.hint}" for error in checks.check_configuration()]


def assert_single_error(number, expected_hint):
    (error,) = get_check_errors()
    assert error.startswith(f"recommender.E{number:03}: ")
    assert expected_hint in error


class UnnamedScorer(Scorer):
    def score(self, items, liked):
        return [0] * len(items)


@pytest.mark.parametrize(
    ("overrides", "number", "expected_hint"),
    [
        ([], 1, "{'STRATEGY': 'taste'}"),
        ({"STRATEGIE": "taste"}, 2, "'STRATEGY' or"),
        ({"STRATEGY": "tasty"}, 3, "'taste' or"),
        ({"STRATEGY": "tests.missing.Mine"}, 3, "can be imported"),
        ({"STRATEGY": Scorer}, 3, "these methods: score"),
        ({"STRATEGY": UnnamedScorer}, 3, "a `name` of its own"),
        ({"STRATEGY": 3}, 3, "its class"),
        ({"BACKGROUND": None}, 3, "'auto' or"),
        ({"THROTTLE": 1}, 3, "True or False"),
        ({"CONSENT": True}, 3, "a function"),
        ({"CONSENT_WORDING": ""}, 3, "1 to 100"),
        ({"SLATE_DAYS": "30"}, 3, "a whole number"),
        ({"IDLE_VISITOR_DAYS": 0}, 3, "from 1 to"),
    ],
)
def test_invalid_setting_fails_the_check_and_raises_at_runtime(
    settings, overrides, number, expected_hint
):
    settings.RECOMMENDER = overrides
    assert_single_error(number, expected_hint)
    with pytest.raises(ImproperlyConfigured, match=f"E00{number}"):
        get_config()


@pytest.mark.parametrize("overrides", [{"BACKGROUND": "celery"}, {"STRATEGY": "thesis"}])
def test_setting_that_needs_a_missing_package_fails(settings, monkeypatch, overrides):
    settings.RECOMMENDER = overrides
    monkeypatch.setattr(checks, "find_spec", lambda name: None)
    assert_single_error(4, "Install it")


def test_unsupported_database_fails(monkeypatch):
    monkeypatch.setattr(connection, "vendor", "mysql")
    assert_single_error(5, "SQLite or PostgreSQL")


def test_missing_middleware_fails(settings, rf):
    settings.MIDDLEWARE = []
    assert_single_error(6, "recommender.host.VisitorMiddleware")
    with pytest.raises(ImproperlyConfigured, match="E006"):
        ranked(rf.get("/"), [])


def test_missing_urls_fail(settings, register_catalogue, rf):
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": []})
    register_catalogue(api=True)
    assert_single_error(7, "include('recommender.urls')")
    with pytest.raises(ImproperlyConfigured, match="E007"):
        ranked(rf.get("/"), [])


def test_api_only_host_needs_no_middleware_or_urls(settings):
    settings.ROOT_URLCONF, settings.MIDDLEWARE = type("Urls", (), {"urlpatterns": []}), []
    assert get_check_errors() == []


@pytest.mark.parametrize(
    ("overrides", "number", "expected_hint"),
    [
        ({"name": "x" * 101}, 101, "1 to 100"),
        ({"name": "a/b", "api": True}, 101, "letters, digits"),
        ({"strategy": "tasty"}, 102, "'taste' or"),
        ({"model": "bookshop.Magazine"}, 103, "the class, not its name"),
        ({"features": ["price"]}, 104, "Number('price')"),
        ({"features": Number("price")}, 104, "a list"),
        ({"features": [Number("price"), Tags("price")]}, 105, "its own"),
        ({"features": [Number("price", prefer=2)]}, 106, "-1 to 1"),
        ({"features": [Number("price", counted_by="sold")]}, 106, "Number('sold', learn=False)"),
        ({"features": [Number("cost")]}, 107, "title, price"),
        ({"features": [Number("title")]}, 108, "Use Tags"),
        ({"features": [Number("publisher__founded")]}, 108, "__year"),
        ({"features": [Number("topics__id")]}, 108, "annotate one value"),
        ({"features": [Place("price")]}, 108, "Override `rows`"),
        ({"pick_attribute": "price"}, 109, "`pick_attribute`"),
        ({"cache_max_age": 0}, 110, "seconds above 0"),
        ({"cache_max_age": "60"}, 110, "seconds above 0"),
    ],
)
def test_invalid_catalogue_fails(register_catalogue, overrides, number, expected_hint):
    register_catalogue(**overrides)
    assert_single_error(number, expected_hint)


@pytest.mark.parametrize(
    "overrides",
    [
        {"queryset": lambda self, scope: Magazine.objects.annotate(breadth=Count("topics"))},
        {"queryset": lambda self, scope: Magazine.objects.filter(publisher=int(scope))},
        {"rows": lambda self, scope: []},
    ],
)
def test_annotated_or_computed_feature_passes(register_catalogue, overrides):
    register_catalogue(features=[Number("breadth")], **overrides)
    assert get_check_errors() == []
