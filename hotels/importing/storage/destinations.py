"""Resolution of city and region names to destinations, with one currency for each city."""

from collections import defaultdict
from functools import lru_cache

from hotels.importing.parsers.currencies import format_currencies
from hotels.importing.storage.namesakes import (
    MAX_CITY_RADIUS_KM,
    MAX_REGION_RADIUS_KM,
    NamesakeIndex,
    Point,
)
from hotels.models import Destination, slugify_destination
from recommender.tables.errors import ImportFileError, RowError

type CurrencyCodes = frozenset[str] | None

MAX_DESTINATIONS = 100_000
MAX_SLUG_LENGTH = 100


def intersect_currencies(*constraints: CurrencyCodes) -> CurrencyCodes:
    """Return the codes that all `constraints` allow. None means unconstrained."""
    code_sets = [codes for codes in constraints if codes is not None]
    return frozenset.intersection(*code_sets) if code_sets else None


class DestinationRegistry:
    """The stored destinations, and the changes that one import makes to them."""

    def __init__(self) -> None:
        self.slugify = lru_cache(MAX_DESTINATIONS)(slugify_destination)
        self.by_pk = {destination.pk: destination for destination in Destination.objects.all()}
        self.by_slug = {destination.slug: destination for destination in self.by_pk.values()}
        self.namesakes = NamesakeIndex(self.by_pk.values())
        self.region_ids = {destination.region_id for destination in self.by_pk.values()}
        self.codes_by_pk: dict[int, CurrencyCodes] = {
            pk: frozenset([destination.currency])
            for pk, destination in self.by_pk.items()
            if destination.currency
        }
        self.priced_ids: set[int] = set()
        self.used_ids: set[int] = set()
        self.added_names: list[str] = []

    def resolve_slugs(
        self, name: str, region_name: str, country: str, point: Point, current_slug: str
    ) -> tuple[str, str]:
        """Return the slugs of a row's city and region. The region's is "" if there is none."""
        if self.slugify(region_name) == self.slugify(name):
            region_name = ""
        for text in filter(None, (name, region_name)):
            if not 0 < len(self.slugify(text)) <= MAX_SLUG_LENGTH:
                raise RowError(f"{text!r} is not the name of a place")
        resolve = self.namesakes.resolve_slug
        slug = resolve(name, country, point, MAX_CITY_RADIUS_KM, current_slug)
        region_id = self.by_slug[slug].region_id if slug in self.by_slug else None
        current_slug = self.by_pk[region_id].slug if region_id else ""
        return slug, region_name and resolve(
            region_name, country, point, MAX_REGION_RADIUS_KM, current_slug
        )

    def get_currencies(self, destination: Destination | None) -> CurrencyCodes:
        return self.codes_by_pk.get(destination.pk) if destination else None

    def resolve_city(
        self, slug: str, region_slug: str, codes: CurrencyCodes, is_priced: bool
    ) -> int:
        """Return the city's primary key, creating the city and its region if necessary.

        All validation precedes any write, so that a rejected row changes nothing.
        """
        city, region = self.by_slug.get(slug), self.by_slug.get(region_slug)
        if region_slug:
            self.check_region(city, region)
        allowed_codes = self.get_currencies(city)
        if allowed_codes and codes and not allowed_codes & codes:
            raise RowError(
                f"is in {format_currencies(codes)}, but {city} "
                f"is in {format_currencies(allowed_codes)}, "
                "and a destination has one currency: convert the price"
            )
        city = city or self.create_destination(slug)
        if region_slug and not city.region_id:
            city.region_id = (region or self.create_destination(region_slug)).pk
            self.region_ids.add(city.region_id)
            Destination.objects.filter(pk=city.pk).update(region=city.region_id)
        self.codes_by_pk[city.pk] = intersect_currencies(allowed_codes, codes)
        if (country := self.namesakes.by_slug[slug].country) != city.country:
            city.country = country
            Destination.objects.filter(pk=city.pk).update(country=country)
        self.used_ids.add(city.pk)
        if is_priced:
            self.priced_ids.add(city.pk)
        return city.pk

    def check_region(self, city: Destination | None, region: Destination | None) -> None:
        hint = "Tell namesakes apart by name, or leave regions alone with --map region="
        if city and city.region_id and (region is None or region.pk != city.region_id):
            raise RowError(f"{city} is already in {self.by_pk[city.region_id]}", hint)
        if (city and city.pk in self.region_ids) or (region and region.region_id):
            raise RowError("would put a region inside a region", hint)

    def create_destination(self, slug: str) -> Destination:
        if len(self.by_pk) >= MAX_DESTINATIONS:
            raise ImportFileError(f"That is over the limit of {MAX_DESTINATIONS:,} destinations.")
        namesake = self.namesakes.by_slug[slug]
        name = namesake.name
        is_single_case = len(name) > 3 and (name.isupper() or name.islower())
        # Case mapping can lengthen a name beyond its column: "İ" becomes two code points.
        is_single_case = is_single_case and len(name.title()) == len(name)
        destination = Destination(
            name=name.title() if is_single_case else name, slug=slug, country=namesake.country
        )
        Destination.objects.bulk_create([destination])
        self.by_pk[destination.pk] = self.by_slug[destination.slug] = destination
        suffix = "" if slug == self.slugify(name) else f" (as {slug!r}, because the name is taken)"
        self.added_names.append(destination.name + suffix)
        return destination

    def inherit_currencies(self) -> None:
        """Give each region its first known currency, and its cities too if it has no other."""
        cities_by_region = defaultdict(list)
        for city in self.by_pk.values():
            if city.region_id:
                cities_by_region[city.region_id].append(city.pk)
        for region_id, city_ids in cities_by_region.items():
            constraints = [self.codes_by_pk.get(pk) for pk in (region_id, *city_ids)]
            if common_codes := intersect_currencies(*constraints):
                self.codes_by_pk |= dict.fromkeys((region_id, *city_ids), common_codes)
            else:
                known_codes = (codes for codes in constraints if codes and len(codes) == 1)
                self.codes_by_pk[region_id] = next(known_codes, None)

    def save_currencies(self, column: str) -> list[str]:
        """Store the resolved currencies, and return notes for the report.

        Raise ImportFileError if a priced city's currency is unknown or ambiguous.
        """
        self.inherit_currencies()
        cities = defaultdict(list)
        for pk in sorted(self.priced_ids):
            codes = self.get_currencies(city := self.by_pk[pk])
            if codes is None or len(codes) > 1:
                reason = "have no currency"
                if codes:
                    reason = f"are in {format_currencies(codes)}, which several currencies use"
                raise ImportFileError(
                    f"The prices of {city} in the column {column!r} {reason}.", "Give --currency."
                )
            cities[format_currencies(codes)].append(city.name)
        for destination in self.by_pk.values():
            codes = self.get_currencies(destination)
            if codes and len(codes) == 1 and not destination.currency:
                Destination.objects.filter(pk=destination.pk).update(
                    currency=format_currencies(codes)
                )
        return [
            f"Prices are in {code} for {format_names(names)}." for code, names in cities.items()
        ]


def format_names(names: list[str], max_count: int = 10) -> str:
    """Join up to `max_count` names, followed by the count of the others."""
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix
