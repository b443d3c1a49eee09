"""Conversion between currencies, for display, for filters and for comparison within a region."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from django.utils import timezone

from hotels.models import ExchangeRate

BASE_CURRENCY = "EUR"
MAX_RATE_AGE = timedelta(days=7)
"""The ECB publishes on working days, and its longest gap is the five days at Easter."""


class Money(NamedTuple):
    """An amount to display. A converted one is approximate."""

    amount: float
    currency: str
    is_converted: bool = False


@dataclass(frozen=True)
class ExchangeRates:
    """A snapshot of the stored rates. Staleness is checked on each call, so it can be cached."""

    rates: Mapping[str, tuple[float, date]]
    """The units for one euro and the rate's date, by currency."""

    def is_current(self, currency: str) -> bool:
        return (
            currency in self.rates
            and timezone.now().date() - self.rates[currency][1] <= MAX_RATE_AGE
        )

    def list_currencies(self) -> list[str]:
        """Return the currencies that have a current rate."""
        return sorted(filter(self.is_current, self.rates))

    def get_last_factor(self, source: str, target: str) -> float | None:
        """Return the units of `target` for one of `source` at any age, or None without a rate."""
        if source == target:
            return 1.0
        if source in self.rates and target in self.rates:
            return self.rates[target][0] / self.rates[source][0]
        return None

    def get_factor(self, source: str, target: str) -> float | None:
        """Return the units of `target` for one of `source`, or None without current rates."""
        is_usable = source == target or (self.is_current(source) and self.is_current(target))
        return self.get_last_factor(source, target) if is_usable else None

    def convert_amount(self, amount: float, source: str, target: str) -> Money:
        """Return `amount` in `target`, or unchanged in `source` if a rate is missing or stale."""
        if source == target or (factor := self.get_factor(source, target)) is None:
            return Money(amount, source)
        return Money(round(amount * factor, 2), target, is_converted=True)


def load_exchange_rates() -> ExchangeRates:
    rows = ExchangeRate.objects.values_list("currency", "rate", "date")
    return ExchangeRates(
        {code: (rate, day) for code, rate, day in rows} | {BASE_CURRENCY: (1.0, date.max)}
    )
