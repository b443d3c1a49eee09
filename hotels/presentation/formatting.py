"""Money, numbers and dates in the browser's locale, independent of the page's language."""

from contextlib import suppress
from contextvars import ContextVar
from datetime import date
from functools import cache, lru_cache

from babel import Locale, UnknownLocaleError, localedata
from babel.dates import format_skeleton
from babel.numbers import format_currency, format_decimal
from django.utils.translation.trans_real import parse_accept_lang_header

LOCALE: ContextVar[str] = ContextVar("locale", default="en")
MAX_LOADED_LOCALES = 16


@cache
def _load_locale(name: str) -> Locale:
    # Babel never evicts locale data. All locales take 200 MB, and a header can request any.
    if _load_locale.cache_info().currsize >= MAX_LOADED_LOCALES:
        _load_locale.cache_clear()
        localedata.clear_caches()
    return Locale.parse(name)


@lru_cache(maxsize=500)
def negotiate_locale(accept_language: str) -> str:
    """Return the first known locale among the header's top three, or "en"."""
    for code, _ in parse_accept_lang_header(accept_language)[:3]:
        with suppress(ValueError, UnknownLocaleError):
            return str(Locale.parse(code, sep="-"))
    return "en"


def format_money(amount: float, currency: str) -> str:
    """Return `amount` in `currency`, with no decimals if it is an integer."""
    return _format_decimal(round(float(amount), 2), "#,##0.##", currency, LOCALE.get())


def format_number(value: float, pattern: str = "#,##0.#") -> str:
    return _format_decimal(round(value, 2), pattern, "", LOCALE.get())


@lru_cache(maxsize=10_000)
def _format_decimal(value: float, pattern: str, currency: str, locale_name: str) -> str:
    """Return `value` in the locale's currency format, or in `pattern` if `currency` is empty."""
    locale = _load_locale(locale_name)
    if not currency:
        return format_decimal(value, pattern, locale)
    if value % 1:
        return format_currency(value, currency, locale=locale)
    integer_pattern = locale.currency_formats["standard"].pattern.replace(".00", "")
    return format_currency(value, currency, integer_pattern, locale, currency_digits=False)


def format_day(value: date) -> str:
    """Return the month and day of `value`."""
    return format_skeleton("MMMd", value, locale=_load_locale(LOCALE.get()))
