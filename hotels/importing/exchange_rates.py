"""Import of exchange rates from the ECB's euro reference rate files: XML, CSV or a ZIP of one."""

import csv
import io
import zlib
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from typing import IO
from zipfile import BadZipFile, ZipFile

from babel.numbers import is_currency
from defusedxml import DefusedXmlException, ElementTree
from django.db.models import F
from django.utils import timezone

from hotels.importing.storage.transactions import import_transaction
from hotels.models import Destination, ExchangeRate, Hotel
from hotels.pricing.currencies import BASE_CURRENCY, MAX_RATE_AGE
from hotels.signals import hotels_changed
from recommender.tables.cells import is_missing
from recommender.tables.dates import infer_day_first, to_date
from recommender.tables.errors import ImportFileError, RowError
from recommender.tables.limits import MB

MAX_FILE_BYTES = 50 * MB
MIN_RATE, MAX_RATE = 1e-9, 1e12
type RawRate = tuple[str, str, str]
"""The text of a date, a currency and a rate."""


def read_exchange_rates(file: IO[bytes]) -> list[ExchangeRate]:
    """Return the rates of the latest date in `file`."""
    try:
        content = _read_limited(file)
        if content.startswith(b"PK"):
            with (
                ZipFile(io.BytesIO(content)) as archive,
                archive.open(archive.namelist()[0]) as member,
            ):
                content = _read_limited(member)
        text = content.decode(
            "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        ).strip()
        rows = list(_iter_xml_rates(text) if text.startswith("<") else _iter_csv_rates(text))
    except (
        BadZipFile,
        zlib.error,
        IndexError,
        RuntimeError,
        UnicodeError,
        csv.Error,
        ElementTree.ParseError,
        DefusedXmlException,
    ) as error:
        raise ImportFileError(f"The file is not in one of the ECB's formats: {error}.") from None
    if not rows:
        raise ImportFileError("The file has no exchange rates. Give an eurofxref file of the ECB.")
    date_texts = {day for day, _, _ in rows}
    day_first = infer_day_first("Date", date_texts)
    dates = {day: _parse_date(day, day_first) for day in date_texts}
    latest_date = max(dates.values())
    return [
        ExchangeRate(currency.upper(), _parse_rate(currency, rate), latest_date)
        for day, currency, rate in rows
        if dates[day] == latest_date
    ]


def _read_limited(file: IO[bytes]) -> bytes:
    if len(content := file.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise ImportFileError(f"The file is over {MAX_FILE_BYTES // MB} MB.")
    return content


def _iter_xml_rates(text: str) -> Iterator[RawRate]:
    for day in ElementTree.fromstring(text).iterfind(".//{*}Cube[@time]"):
        for cube in day:
            yield day.attrib["time"], cube.get("currency", "").strip(), cube.get("rate", "")


def _iter_csv_rates(text: str) -> Iterator[RawRate]:
    reader = csv.reader(io.StringIO(text, newline=None), skipinitialspace=True)
    header = [name.strip() for name in next(reader, [""])]
    if header[0].lower() != "date":
        raise ImportFileError("The first line must be comma-separated, as in 'Date, USD, JPY'.")
    for row in filter(any, reader):
        if len(row) != len(header):
            raise ImportFileError(
                f"Line {reader.line_num} has {len(row)} cells, expected {len(header)}."
            )
        # The ECB ends each line with a comma, and writes N/A for a discontinued currency.
        for currency, rate in zip(header[1:], row[1:], strict=True):
            if not is_missing(rate):
                yield row[0], currency, rate


def _parse_date(text: str, day_first: bool) -> date:
    try:
        return to_date(text, day_first)
    except RowError as error:
        raise ImportFileError(f"The date {text[:50]!r} {error.message}.") from None


def _parse_rate(currency: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ImportFileError(f"The rate {text[:50]!r} of {currency} is not a number.") from None


def write_exchange_rates(rates: Iterable[ExchangeRate], dry_run: bool = False) -> str:
    """Store the `rates` that are not older than the stored ones, and return a summary."""
    rate_by_currency: dict[str, ExchangeRate] = {}
    for rate in rates:
        _check_rate(rate)
        if rate_by_currency.setdefault(rate.currency, rate).rate != rate.rate:
            raise ImportFileError(f"{rate.currency} has two different rates for {rate.date}.")
    rate_by_currency.pop(BASE_CURRENCY, None)
    with import_transaction() as changes:
        stored = ExchangeRate.objects.filter(generated=False).in_bulk()
        new_rates = [
            rate
            for code, rate in rate_by_currency.items()
            if code not in stored or stored[code].date <= rate.date
        ]
        if not dry_run:
            ExchangeRate.objects.bulk_create(
                new_rates,
                update_conflicts=True,
                unique_fields=["currency"],
                update_fields=["rate", "date", "generated"],
            )
            changes.has_global_change = bool(new_rates)
            changed_codes = {
                rate.currency
                for rate in new_rates
                if rate.currency not in stored or stored[rate.currency].rate != rate.rate
            }
            cities = Destination.objects.exclude(region=None).exclude(
                currency=F("region__currency")
            )
            for region_id, *codes in cities.values_list("region", "currency", "region__currency"):
                if changed_codes.intersection(codes):
                    changes.destination_ids.add(region_id)
            currencies = set(Destination.objects.values_list("currency", flat=True)) - {""}
            if len(currencies) > 1 and currencies & (changed_codes - stored.keys()):
                # Server rankings hold these hotels' prices unconverted, and sample all scopes.
                hotels_changed.send(sender=Hotel)
    lines = [f"{'Would set' if dry_run else 'Set'} {len(new_rates):,} exchange rates."]
    if ignored_count := len(rate_by_currency) - len(new_rates):
        lines.append(f"Kept {ignored_count:,} stored rates, which are newer.")
    if any(timezone.now().date() - rate.date > MAX_RATE_AGE for rate in new_rates):
        lines.append(
            f"They are over {MAX_RATE_AGE.days} days old, so no displayed price uses them."
        )
    return " ".join(lines)


def _check_rate(rate: ExchangeRate) -> None:
    if not is_currency(rate.currency):
        raise ImportFileError(f"{rate.currency[:50]!r} is not a currency code such as USD.")
    if not MIN_RATE <= rate.rate <= MAX_RATE:
        raise ImportFileError(
            f"The rate of {rate.currency} is not from {MIN_RATE:g} to {MAX_RATE:g}."
        )
    if rate.currency == BASE_CURRENCY and rate.rate != 1:
        raise ImportFileError(f"Rates are for one euro, so that of EUR must be 1, not {rate.rate}.")
    if rate.date > timezone.now().date() + timedelta(days=1):
        raise ImportFileError(f"The date {rate.date} is in the future.")
