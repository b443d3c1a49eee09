"""Lookup of ISO currency codes by sign, code or English name."""

import unicodedata
from collections import defaultdict
from contextlib import suppress
from functools import cache

from babel import Locale, UnknownLocaleError, localedata
from babel.numbers import get_territory_currencies

from hotels.importing.vocabulary import CURRENCY_SIGNS


@cache
def load_currency_aliases() -> dict[str, frozenset[str]]:
    english = Locale("en")
    names = {sign: code for code, sign in english.currency_symbols.items()}
    names |= {sign: code for code, sign in Locale("en", "001").currency_symbols.items()}
    names |= {name: code for code, name in english.currencies.items()}
    names |= {code: code for code in english.currencies}
    names |= {sign: codes for codes, signs in CURRENCY_SIGNS.items() for sign in signs.split()}
    return {name.lower(): frozenset(codes.split()) for name, codes in names.items()}


@cache
def load_local_signs() -> dict[str, frozenset[str]]:
    """Return the currencies of each sign, as written in the territories that use them."""
    codes_by_sign = defaultdict(set)
    for index, territory in enumerate(filter(str.isalpha, Locale("en").territories)):
        # Babel never evicts locale data, which would otherwise stay in a web worker.
        if index % 20 == 0:
            localedata.clear_caches()
        with suppress(UnknownLocaleError):
            for code in get_territory_currencies(territory):
                sign = Locale.parse(f"und_{territory}").currency_symbols.get(code, code)
                codes_by_sign[normalise_sign(sign)].add(code)
    localedata.clear_caches()
    return {sign: frozenset(codes) for sign, codes in codes_by_sign.items()}


def normalise_sign(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().strip(" ./\u200b\u200f")


def find_currencies(text: str) -> frozenset[str] | None:
    """Return the codes that `text` can denote: one for "€", several for "$", or None.

    Loading every territory's locale is slow, so it happens only for an otherwise unknown sign.
    """
    if not (sign := normalise_sign(text).strip(",-–")):
        return None
    return load_currency_aliases().get(sign) or load_local_signs().get(sign)


def format_currencies(codes: frozenset[str]) -> str:
    """Return the common sign of `codes`, or else the codes themselves, for a message."""
    signs = CURRENCY_SIGNS.get(
        next((key for key in CURRENCY_SIGNS if set(key.split()) == codes), "")
    )
    return repr(signs.split()[0]) if signs and len(codes) > 1 else " or ".join(sorted(codes))
