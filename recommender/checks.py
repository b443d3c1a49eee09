"""System checks for the settings, the catalogues, the page integration and the stored history."""

import re
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Any

from django.conf import settings
from django.core import checks
from django.core.exceptions import FieldError, ImproperlyConfigured
from django.db import DatabaseError, connection, models
from django.db.migrations.executor import MigrationExecutor
from django.urls import NoReverseMatch, reverse

from recommender.catalogues.base import Catalogue
from recommender.catalogues.model_fields import is_multivalued, resolve_field_path
from recommender.catalogues.registry import CATALOGUES
from recommender.conf import parse_settings, resolve_strategy_name
from recommender.engine.features.types import Feature, Number, Place, Tags
from recommender.models import CatalogueState, Experiment, ImportedRating, Rule, Slate

MIDDLEWARE_PATH = "recommender.host.VisitorMiddleware"
NUMERIC_FIELDS = models.IntegerField, models.FloatField, models.DecimalField, models.BooleanField
HISTORY_MODELS = Slate, ImportedRating, Rule, Experiment
MISSING_MIDDLEWARE_ERROR = checks.Error(
    "Without the plugin's middleware, consent is lost and a cache may share a visitor's page.",
    f"Add {MIDDLEWARE_PATH!r} to the end of MIDDLEWARE.",
    id="recommender.E006",
)
MISSING_URLS_ERROR = checks.Error(
    "Without the plugin's URLs, clicks and consent cannot be recorded.",
    "Add path('recommender/', include('recommender.urls')) to urlpatterns.",
    id="recommender.E007",
)
type Problems = Iterator[tuple[int, str, str]]
"""Tuples of an error number, a message and a hint."""


def check_configuration(**_: Any) -> list[checks.Error]:
    """Check the `RECOMMENDER` setting, each catalogue, the middleware and the URLconf."""
    site_config, errors = parse_settings()
    strategies = {site_config.STRATEGY}
    for catalogue in CATALOGUES.values():
        errors += _build_errors(_check_catalogue(catalogue), type(catalogue))
        if isinstance(catalogue.strategy, str):
            strategies.add(catalogue.strategy)
    errors += _build_errors(_check_environment(site_config.BACKGROUND, strategies))
    if (site_config.CONSENT or _has_urls()) and MIDDLEWARE_PATH not in settings.MIDDLEWARE:
        errors.append(MISSING_MIDDLEWARE_ERROR)
    if any(catalogue.api for catalogue in CATALOGUES.values()) and not _has_urls():
        errors.append(MISSING_URLS_ERROR)
    return errors


def check_orphaned_history(
    *, databases: Sequence[str] | None, **_: Any
) -> list[checks.CheckMessage]:
    """Report history that is stored under a name that no registered catalogue has.

    The check has no `database` tag, so that `runserver` and `makemigrations` run it too. While a
    migration is unapplied it only warns, because that migration may move the history.
    """
    if connection.alias not in (databases or ()):
        return []
    try:
        orphaned_names = _find_orphaned_names()
    except DatabaseError:
        return []  # The database is unreachable or not yet migrated.
    if not orphaned_names:
        return []
    executor = MigrationExecutor(connection)
    has_unapplied_migrations = executor.migration_plan(executor.loader.graph.leaf_nodes())
    return [
        checks.CheckMessage(
            checks.WARNING if has_unapplied_migrations else checks.ERROR,
            f"History is stored under the name {name!r}, which no registered catalogue has.",
            f"If you renamed the model or the catalogue, set `name = {name!r}` on the catalogue. "
            "If you removed it, add 'recommender.E008' to SILENCED_SYSTEM_CHECKS.",
            id="recommender.E008",
        )
        for name in orphaned_names
    ]


def require_page_integration() -> None:
    """Raise ImproperlyConfigured unless the plugin's middleware and URLs are installed.

    This runs at request time: no system check can tell that a template uses the tags, and an
    API-only host needs neither.
    """
    if MIDDLEWARE_PATH not in settings.MIDDLEWARE:
        raise ImproperlyConfigured(str(MISSING_MIDDLEWARE_ERROR))
    if not _has_urls():
        raise ImproperlyConfigured(str(MISSING_URLS_ERROR))


def _find_orphaned_names() -> list[str]:
    # Every catalogue that was ever served has a state row, so no large table is scanned for names.
    unregistered = CatalogueState.objects.exclude(name__in=CATALOGUES).order_by("name")
    return [
        name
        for name in unregistered.values_list("name", flat=True)
        if any(model._default_manager.filter(catalogue=name).exists() for model in HISTORY_MODELS)
    ]


def _has_urls() -> bool:
    try:
        return bool(getattr(settings, "ROOT_URLCONF", None) and reverse("recommender:click"))
    except NoReverseMatch:
        return False


def _build_errors(problems: Problems, source: object = None) -> list[checks.Error]:
    return [
        checks.Error(message, hint, source, f"recommender.E{number:03}")
        for number, message, hint in problems
    ]


def _check_environment(background: str, strategies: set[str]) -> Problems:
    if background == "celery" and not find_spec("celery"):
        yield 4, "BACKGROUND is 'celery', which is not installed.", "Install it, or remove the key."
    if "thesis" in strategies and not find_spec("numba"):
        yield 4, "The strategy 'thesis' needs numba.", "Install it, or use another strategy."
    if connection.vendor not in ("sqlite", "postgresql"):
        yield 5, f"The default database is {connection.vendor}.", "Use SQLite or PostgreSQL."


def _check_catalogue(catalogue: Catalogue) -> Problems:
    if not (isinstance(catalogue.name, str) and 0 < len(catalogue.name) <= 100):
        yield 101, f"`name` is {catalogue.name!r}.", "Use 1 to 100 characters."
    elif catalogue.api and not re.fullmatch(r"[\w.-]+", catalogue.name):
        yield 101, f"`name` {catalogue.name!r} is part of a URL.", "Use letters, digits and -."
    if catalogue.strategy is not None:
        try:
            resolve_strategy_name(catalogue.strategy)
        except ValueError as error:
            yield 102, f"`strategy` is {catalogue.strategy!r}.", str(error)
    max_age = catalogue.cache_max_age
    if max_age is not None and not (isinstance(max_age, int | float) and max_age > 0):
        yield 110, f"`cache_max_age` is {max_age!r}.", "Use a number of seconds above 0, or None."
    if not catalogue.has_model:
        yield 103, "`model` is not a concrete model.", "Set `model` to the class, not its name."
        return
    if catalogue.model._meta.is_composite_pk:
        yield 103, "`model` has a composite key.", "Use a model whose key is one field."
    if hasattr(catalogue.model, catalogue.pick_attribute) and _has_urls():
        hint = "Set `pick_attribute` to another name, and use that in templates."
        yield 109, f"Ranking would overwrite the model's `{catalogue.pick_attribute}`.", hint
    if not catalogue.has_features:
        hint = "Set `features` to a list such as [Number('price'), Tags('genre')]."
        yield 104, f"`features` is {getattr(catalogue, 'features', None)!r}.", hint
        return
    for feature in catalogue.features:
        yield from _check_feature_options(feature, catalogue.features)
        if type(catalogue).rows is Catalogue.rows:
            yield from _check_feature_field(catalogue, feature)


def _check_feature_options(feature: Feature, features: Sequence[Feature]) -> Problems:
    name = feature.name
    if name == "key" or next(other for other in features if other.name == name) is not feature:
        hint = "Give each feature its own name, other than 'key'."
        yield 105, f"The feature name {name!r} is duplicated or reserved.", hint
    if isinstance(feature, Number):
        if not (isinstance(feature.prefer, int | float) and -1 <= feature.prefer <= 1):
            yield 106, f"{name!r} has prefer={feature.prefer!r}.", "Use a number from -1 to 1."
        number_names = {other.name for other in features if isinstance(other, Number)} - {name}
        if feature.counted_by not in (None, *number_names):
            hint = f"Add Number({feature.counted_by!r}, learn=False) to the features."
            yield 106, f"`counted_by` of {name!r} does not name another Number.", hint


def _check_feature_field(catalogue: Catalogue, feature: Feature) -> Problems:
    name, model = feature.name, catalogue.model
    try:
        field = _resolve_output_field(catalogue, name)
    except FieldError:
        field_names = ", ".join(field.name for field in model._meta.concrete_fields)
        hint = f"Use one of {field_names}, or annotate it in `queryset`, or override `rows`."
        yield 107, f"The feature {name!r} is not a field of {model.__name__}.", hint
        return
    except Exception:
        return  # The host's `queryset` needs a real scope or a migrated database.
    field = field.output_field if field.generated else field
    if not isinstance(feature, Tags) and is_multivalued(model, name):
        hint = "Use Tags, or annotate one value, such as the mean, in `queryset`."
        yield 108, f"The feature {name!r} has many values for one item.", hint
    elif isinstance(feature, Number) and not isinstance(field, (*NUMERIC_FIELDS, models.JSONField)):
        hint = "Use Tags for a category, or a number such as a date's `__year`."
        yield 108, f"The Number {name!r} is a {type(field).__name__}.", hint
    elif isinstance(feature, Place) and isinstance(field, (*NUMERIC_FIELDS, models.CharField)):
        hint = "Override `rows`, and give it as (latitude, longitude)."
        yield 108, f"The Place {name!r} is a {type(field).__name__}.", hint


def _resolve_output_field(catalogue: Catalogue, name: str) -> Any:
    # The host's `queryset` may run queries, so it is called only for names that the model lacks.
    is_model_field = resolve_field_path(catalogue.model, name)
    queryset = catalogue.model._default_manager.all() if is_model_field else catalogue.queryset("")
    return queryset.query.clone().resolve_ref(name).output_field
