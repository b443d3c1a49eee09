"""Localised amounts, and the bound on loaded locales."""

import pytest
from babel import localedata

from hotels.presentation.formatting import LOCALE, MAX_LOADED_LOCALES, format_money


@pytest.mark.parametrize(
    ("locale", "amount", "currency", "expected"),
    [
        ("en", 1250, "EUR", "€1,250"),
        ("en", 99.5, "EUR", "€99.50"),
        ("en", 99.999, "EUR", "€100"),
        ("en", 1250.25, "JPY", "¥1,250"),
        ("en", 1250.5, "", "1,250.5"),
        ("de", 1234.56, "EUR", "1.234,56\xa0€"),
        ("hi_IN", 1234567, "INR", "₹12,34,567"),
    ],
)
def test_money_has_decimals_only_if_fractional(locale, amount, currency, expected):
    with LOCALE.set(locale):
        assert format_money(amount, currency) == expected


def test_loaded_locales_are_bounded():
    names = [name for name in localedata.locale_identifiers() if name.startswith("en_")]
    for name in names[: 3 * MAX_LOADED_LOCALES]:
        with LOCALE.set(name):
            format_money(1234.56, "EUR")
        assert len(localedata._cache) < 2 * MAX_LOADED_LOCALES
