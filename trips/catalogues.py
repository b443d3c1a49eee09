"""Activities and transport, registered with the recommender."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any

from django.db.models import F, Q, QuerySet

from hotels.catalogue import HOTEL_ID_PATTERN, HOTELS
from recommender.host import Catalogue, Number, Row, Search, Tags, register
from trips.models import Activity, Transport

ROUTE_SEPARATOR = ">"
"""Joins two slugs, which cannot contain it, into the scope of a route."""


class TicketCatalogue(Catalogue):
    """The lookups that activities and transport share."""

    is_auxiliary = True
    scope_fields: tuple[str, ...]
    serialized_fields: tuple[str, ...]

    def filter_listed(self, keys: Sequence[str]) -> QuerySet[Any]:
        """Return the items of `keys` that are on sale."""
        ids = list(filter(HOTEL_ID_PATTERN.fullmatch, keys))
        return self.model._default_manager.filter(retired=False, pk__in=ids)

    def scope_of(self, key: str) -> str | None:
        return self.scopes_of([key]).get(key)

    def scopes_of(self, keys: Sequence[str]) -> dict[str, str]:
        rows = self.filter_listed(keys).values_list("pk", *self.scope_fields)
        return {str(pk): ROUTE_SEPARATOR.join(slugs) for pk, *slugs in rows}

    def describe(self, keys: Sequence[str]) -> dict[str, Any]:
        fields = "id", "external_id", "name", "generated", *self.serialized_fields
        return {str(row["id"]): row for row in self.filter_listed(keys).values(*fields)}


class Activities(TicketCatalogue):
    """The activities on sale. A scope is a destination's slug."""

    name, item_name, model = "activities", "activity", Activity
    features = [
        Number("price", prefer=-0.5, words=("cheap", "upmarket")),
        Number("rating", prefer=1, words=("modestly rated", "well rated")),
        Tags("labels"),
    ]
    scope_fields = ("destination__slug",)
    serialized_fields = "rating", "labels"

    def queryset(self, scope: str) -> QuerySet[Activity]:
        activities = Activity.objects.filter(retired=False)
        if not scope:
            return activities
        # An activity in another currency than its region's could not be priced in that scope.
        has_region_currency = Q(destination__currency=F("destination__region__currency"))
        in_region = Q(destination__region__slug=scope) & has_region_currency
        return activities.filter(Q(destination__slug=scope) | in_region)


class Transports(TicketCatalogue):
    """The departures on sale. A scope is a route, such as "paris>lyon"."""

    name, item_name, model = "transport", "transport", Transport
    features = [
        Number("price", prefer=-1, words=("cheap", "upmarket")),
        Number("duration_minutes", prefer=-1, log=True, words=("quick", "slow")),
        Number("day", learn=False),
        Tags("mode"),
    ]
    scope_fields = "origin__slug", "destination__slug"
    serialized_fields = "date", "duration_minutes", "mode"

    def queryset(self, scope: str) -> QuerySet[Transport]:
        departures = Transport.objects.filter(retired=False)
        if not scope:
            return departures
        origin, _, destination = scope.partition(ROUTE_SEPARATOR)
        return departures.filter(origin__slug=origin, destination__slug=destination)

    def rows(self, scope: str) -> Iterator[Row]:
        departures = self.queryset(scope).order_by("pk")
        for row in departures.values("pk", "price", "duration_minutes", "mode", "date"):
            yield {**row, "key": row["pk"], "day": row["date"].toordinal()}


def build_route_search(origin: str, destination: str, first_day: date, last_day: date) -> Search:
    """Return the search for departures between two slugs, from `first_day` to `last_day`."""
    return Search(
        f"{origin}{ROUTE_SEPARATOR}{destination}",
        at_least={"day": first_day.toordinal()},
        at_most={"day": last_day.toordinal()},
    )


ACTIVITIES, TRANSPORTS = register(Activities()), register(Transports())
CATALOGUE_BY_KIND: Mapping[str, Catalogue] = {
    "transport": TRANSPORTS,
    "hotel": HOTELS,
    "activity": ACTIVITIES,
}
"""The kinds of a leg's parts, in the order in which the traveller uses them."""
