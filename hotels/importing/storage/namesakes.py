"""Disambiguation of destinations that share a name, by country and coordinates."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass
from itertools import count

import numpy as np
from django.db.models import Avg

from hotels.geo import compute_distance_km
from hotels.models import Destination, Hotel, slugify_destination
from recommender.tables.errors import RowError

type Point = tuple[float, float] | None

MAX_CITY_RADIUS_KM = 300
MAX_REGION_RADIUS_KM = 3000


@dataclass
class Namesake:
    """A stored or pending destination. An empty `country` and a `point` of None are unknown."""

    name: str
    slug: str
    country: str
    point: Point

    def matches(self, country: str, point: Point, radius_km: float) -> bool:
        if country and self.country and country != self.country:
            return False
        return not (point and self.point) or bool(
            compute_distance_km(np.array(point), np.array(self.point)) <= radius_km
        )


class NamesakeIndex:
    """Resolves a name, a country and a point to the slug of a stored or new destination."""

    def __init__(self, destinations: Iterable[Destination]) -> None:
        self.by_name: dict[str, list[Namesake]] = defaultdict(list)
        self.by_slug: dict[str, Namesake] = {}
        points = fetch_mean_points()
        for destination in destinations:
            point = points.get(destination.pk)
            if destination.latitude is not None and destination.longitude is not None:
                point = destination.latitude, destination.longitude
            self.add(Namesake(destination.name, destination.slug, destination.country, point))

    def add(self, namesake: Namesake) -> None:
        self.by_slug[namesake.slug] = namesake
        # Staff may have given a city a slug that differs from its slugified name.
        for key in {slugify_destination(namesake.name), namesake.slug}:
            self.by_name[key].append(namesake)

    def resolve_slug(
        self, name: str, country: str, point: Point, radius_km: float, current_slug: str = ""
    ) -> str:
        """Return the slug of the one matching destination, or reserve a slug for a new one.

        Of several matches, `current_slug` is preferred. Raise RowError if the choice is ambiguous,
        or if `point` matches only when its coordinates are swapped.
        """
        slug = slugify_destination(name)
        namesakes = self.by_name[slug]
        matches = [other for other in namesakes if other.matches(country, point, radius_km)]
        matches = [other for other in matches if other.slug == current_slug] or matches
        if len(matches) > 1:
            slugs = " or ".join(repr(other.slug) for other in matches)
            raise RowError(f"{name} could be {slugs}: add a country or coordinates")
        if matches:
            matches[0].country = matches[0].country or country
            matches[0].point = matches[0].point or point
            return matches[0].slug
        if point and any(other.matches(country, point[::-1], radius_km) for other in namesakes):
            raise RowError(
                f"has latitude and longitude swapped, compared with other hotels in {name}"
            )
        slug = build_unique_slug(slug, country, self.by_slug)
        self.add(Namesake(name, slug, country, point))
        return slug


def build_unique_slug(slug: str, country: str, used_slugs: Container[str]) -> str:
    """Return `slug` or, if it is used, `slug` with the country code or a number appended."""
    stem, numbers = slug[:90], count(2)
    if slug in used_slugs and country:
        slug = f"{stem}-{country.lower()}"
    while slug in used_slugs:
        slug = f"{stem}-{next(numbers)}"
    return slug


def fetch_mean_points() -> dict[int, Point]:
    """Return the mean coordinates of each city's hotels. A region has those of one city."""
    rows = (
        Hotel.objects.exclude(latitude=None)
        .values_list("destination", "destination__region")
        .annotate(mean_latitude=Avg("latitude"), mean_longitude=Avg("longitude"))
    )
    return {pk: (latitude, longitude) for *pks, latitude, longitude in rows for pk in pks if pk}
