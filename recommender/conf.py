"""Parse and validate the `RECOMMENDER` setting."""

import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from django.http import HttpRequest
from django.utils.module_loading import import_string

from recommender.celery_app import find_configured_app
from recommender.engine.strategies.registry import STRATEGIES, register_strategy

MAX_CONSENT_WORDING_LENGTH = 100
"""The length of the column `Visitor.consent_wording`."""


@dataclass(frozen=True)
class Config:
    """The keys of `RECOMMENDER`, with their defaults."""

    STRATEGY: str = "taste"
    BACKGROUND: str = "auto"
    JOBS_APART: bool = False
    CACHED_ITEMS: int = 41_000
    THROTTLE: bool = True
    CONSENT: Callable[[HttpRequest], bool] | None = None
    CONSENT_WORDING: str = "plugin-1"
    IDLE_VISITOR_DAYS: int = 180
    SLATE_DAYS: int = 400


def resolve_strategy_name(value: Any) -> str:
    """Return the registered name for a strategy's name, class or dotted path.

    Raise ValueError, with a hint as its message, if `value` is none of these.
    """
    if isinstance(value, str) and "." not in value:
        if value not in STRATEGIES:
            raise ValueError(
                f"Use {_format_choices(STRATEGIES)}, or a strategy's class or dotted path."
            )
        return value
    return register_strategy(_import_if_path(value)).name


def _parse_consent_check(value: Any) -> Any:
    check = _import_if_path(value)
    if check is not None and not callable(check):
        raise ValueError("Use a function from a request to True or False, or its dotted path.")
    return check


def _import_if_path(value: Any) -> Any:
    try:
        return import_string(value) if isinstance(value, str) else value
    except ImportError as error:
        raise ValueError(f"Use a dotted path that can be imported: {error}.") from error


def _parse_consent_version(value: Any) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_CONSENT_WORDING_LENGTH:
        raise ValueError(f"Name the consent text in 1 to {MAX_CONSENT_WORDING_LENGTH} characters.")
    return value


def _parse_choice(choices: Collection[Any], value: Any) -> Any:
    if type(value) is not type(next(iter(choices))) or value not in choices:
        raise ValueError(f"Use {_format_choices(choices)}.")
    return value


def _format_choices(choices: Collection[Any]) -> str:
    if isinstance(choices, range):
        return f"a whole number from {choices[0]} to {choices[-1]}"
    return " or ".join(map(repr, choices))


PARSERS: dict[str, Callable[[Any], Any]] = {
    "STRATEGY": resolve_strategy_name,
    "BACKGROUND": partial(_parse_choice, ["auto", "thread", "celery", "off"]),
    "JOBS_APART": partial(_parse_choice, [True, False]),
    "CACHED_ITEMS": partial(_parse_choice, range(1000, 10**7 + 1)),
    "THROTTLE": partial(_parse_choice, [True, False]),
    "CONSENT": _parse_consent_check,
    "CONSENT_WORDING": _parse_consent_version,
    "IDLE_VISITOR_DAYS": partial(_parse_choice, range(1, 36_501)),
    "SLATE_DAYS": partial(_parse_choice, range(1, 36_501)),
}


def parse_settings() -> tuple[Config, list[checks.Error]]:
    """Return the valid keys of `RECOMMENDER`, and an error for each invalid one."""
    setting = getattr(settings, "RECOMMENDER", {})
    if not isinstance(setting, dict):
        message, hint = "RECOMMENDER must be a dictionary.", "Write it as {'STRATEGY': 'taste'}."
        return Config(), [checks.Error(message, hint, id="recommender.E001")]
    values, errors = {}, []
    for key, value in setting.items():
        if key not in PARSERS:
            message, hint = f"RECOMMENDER has no key {key!r}.", f"Use {_format_choices(PARSERS)}."
            errors.append(checks.Error(message, hint, id="recommender.E002"))
            continue
        try:
            values[key] = PARSERS[key](value)
        except ValueError as error:
            message = f"RECOMMENDER[{key!r}] is {value!r}."
            errors.append(checks.Error(message, str(error), id="recommender.E003"))
    return Config(**values), errors


def get_config() -> Config:
    """Return the validated settings, with a `BACKGROUND` of "auto" resolved.

    It is resolved on each call, because a host may create its Celery app after `django.setup()`.
    """
    site_config = _load_valid_settings()
    if site_config.BACKGROUND != "auto":
        return site_config
    if _is_under_test():
        return replace(site_config, BACKGROUND="off")
    return replace(site_config, BACKGROUND="celery" if find_configured_app() else "thread")


def _is_under_test() -> bool:
    """Return whether Django's test environment is set up, for which it has no public flag.

    A background thread would lock the test database, and use the real one after teardown.
    """
    test_utils = sys.modules.get("django.test.utils")
    return hasattr(getattr(test_utils, "_TestState", None), "saved_data")


@cache
def _load_valid_settings() -> Config:
    # A WSGI server runs no checks, and must not ignore a misspelt consent check.
    site_config, errors = parse_settings()
    if errors:
        raise ImproperlyConfigured("\n".join(map(str, errors)))
    return site_config


@receiver(setting_changed)
def _clear_settings_cache(**_: Any) -> None:
    _load_valid_settings.cache_clear()
