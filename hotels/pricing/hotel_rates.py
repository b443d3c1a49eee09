"""Reading of the nightly rates that apply to a whole hotel."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
from django.db import connection
from django.db.models import F, FloatField
from django.db.models.functions import Cast, Round
from numpy.typing import NDArray

from hotels.pricing.requests import Stay
from recommender.host import Kept

MAX_CACHED_NIGHTS, MAX_CACHED_BYTES = 120, 12 * 2**20
CLOSED = -1
MAX_ID_GAP, MAX_ID_RANGES = 8, 10
RATES_AS_TEXT = {
    "sqlite": f"""group_concat(hotel_id) || ' '
        || group_concat(COALESCE(CAST(ROUND(price * 100) AS BIGINT), {CLOSED}))""",
    # The cast gives both decimals, and is far faster than a multiplication.
    "postgresql": f"""string_agg(CAST(hotel_id AS TEXT), ',') || ' '
        || string_agg(COALESCE(CAST(price AS TEXT), '{CLOSED}'), ',')""",
}
"""SQL for hotel ids and their prices as text. With decimal points removed, prices are in cents."""
CENTS = Round(Cast(F("price"), FloatField()) * 100)
Cents = NDArray[np.float64]
"""A price for each hotel. NaN is an unknown price."""


class RateTable:
    """The rates of the hotels with the sorted `ids`. Nights are cached, because stays overlap.

    Amounts are whole cents, so that three nights at 110.10 pass a limit of 110.10.
    """

    def __init__(self, ids: NDArray[np.int64]) -> None:
        self._ids, self._no_rates = ids, np.zeros(len(ids))
        self._id_conditions = _build_id_conditions(ids)
        min_size = MAX_CACHED_BYTES // MAX_CACHED_NIGHTS
        self._nights = Kept[date, Cents](MAX_CACHED_BYTES, lambda row: max(min_size, row.nbytes))

    def sum_nights(self, stay: Stay | None) -> tuple[Cents, NDArray[np.int64], NDArray[np.bool_]]:
        """Return each hotel's sum of rates, its nights without one, and whether none is closed.

        Without `stay`, the result is for one night that has no rate.
        """
        table = self._no_rates[None]
        if stay and len(self._ids):
            dates = stay.dates
            nights = self._nights.get_many(dates)
            if missing_dates := [day for day in dates if day not in nights]:
                for day, cents in self._read_nights(missing_dates).items():
                    nights[day] = self._nights.put(day, cents)
            table = np.array(list(nights.values()))
        return table.sum(axis=0), (table == 0).sum(axis=0), (table != CLOSED).all(axis=0)

    def _read_nights(self, dates: Sequence[date]) -> dict[date, Cents]:
        """Read each night as one row of text, because building rows costs more than the query."""
        days = ", ".join(f"(DATE('{day.isoformat()}'))" for day in dates)
        # A subquery for each night is faster on SQLite than grouping by night.
        statement = " UNION ALL ".join(
            f"""SELECT days.column1, (
                    SELECT {RATES_AS_TEXT[connection.vendor]} FROM hotels_rate
                    WHERE night = days.column1 AND hotel_id {condition}
                ) FROM (VALUES {days}) days"""
            for condition in self._id_conditions
        )
        with connection.cursor() as cursor:
            cursor.execute(statement)
            night_rows = cursor.fetchall()
        nights = dict.fromkeys(dates, self._no_rates)
        for night, texts in night_rows:
            if not texts:
                continue
            day = date.fromisoformat(str(night))
            columns = texts.replace(".", "").split(" ")
            hotels, prices = (np.fromstring(text, np.int64, sep=",") for text in columns)
            if np.array_equal(hotels, self._ids):
                nights[day] = prices.astype(float)
                continue
            rows = np.searchsorted(self._ids, hotels)
            is_member = self._ids[rows] == hotels
            nights[day] = nights[day].copy()
            nights[day][rows[is_member]] = prices[is_member]
        return nights


def _build_id_conditions(ids: NDArray[np.int64]) -> list[str]:
    """Return SQL conditions that match the sorted `ids`, and a few ids between them.

    Hotels of one import mostly have adjacent ids, and a range is read far faster than a list.
    """
    edges = np.flatnonzero(np.diff(ids) > MAX_ID_GAP) + 1
    starts, ends = np.append(0, edges), np.append(edges, len(ids))
    is_long = ends - starts > len(ids) // MAX_ID_RANGES
    ranges = zip(ids[starts[is_long]], ids[ends[is_long] - 1], strict=True)
    other_ids = ", ".join(map(str, ids[np.repeat(~is_long, ends - starts)].tolist()))
    return [f"BETWEEN {low} AND {high}" for low, high in ranges] + [f"IN ({other_ids})"] * bool(
        other_ids
    )


def add_base_prices(
    rate_cents: NDArray[Any], unpriced_nights: NDArray[np.int64], base_cents: Cents
) -> Cents:
    """Return `rate_cents` plus the base price of each unpriced night. It may be unknown (NaN)."""
    totals: Cents = rate_cents + np.where(unpriced_nights > 0, unpriced_nights * base_cents, 0)
    return totals
