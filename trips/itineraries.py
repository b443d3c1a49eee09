"""A chosen package as plain data, which is stored, and signed for links. It holds no history."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple, Self

from babel.numbers import get_currency_precision
from django.core import signing

from hotels.pricing import Stay
from recommender.host import Refusal

FORMAT_VERSION = 1
SALT = "trips.itinerary"


class Part(NamedTuple):
    """A hotel, an activity or a departure, with all that is needed to price it again."""

    slot: int
    leg: int
    kind: str
    key: str
    name: str
    scope: str
    origin: str
    """The slug of the destination in whose currency it is priced."""
    person_count: int
    total: Decimal


class Stop(NamedTuple):
    """A leg with its chosen destination."""

    slug: str
    name: str
    occasion: dict[str, str]
    trip_query: str

    @property
    def stay(self) -> Stay:
        return Stay.from_occasion(self.occasion)


@dataclass(frozen=True)
class Itinerary:
    """The stops and parts of a package. `plan_data` is the request that produced it."""

    stops: list[Stop]
    parts: list[Part]
    budget: Decimal
    currency: str
    plan_data: dict[str, Any]

    @property
    def title(self) -> str:
        return " → ".join(stop.name for stop in self.stops)

    @property
    def total(self) -> Decimal:
        return sum((part.total for part in self.parts), Decimal(0))

    @property
    def first_day(self) -> date:
        return self.stops[0].stay.check_in

    @property
    def last_day(self) -> date:
        return self.stops[-1].stay.check_out

    @property
    def identity(self) -> object:
        """A value that is equal for two itineraries that differ only in their prices."""
        return (
            self.stops,
            [(part.kind, part.key) for part in self.parts],
            self.budget,
            self.currency,
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "stops": [stop._asdict() for stop in self.stops],
            "parts": [part._asdict() | {"total": str(part.total)} for part in self.parts],
            "budget": str(self.budget),
            "currency": self.currency,
            "plan": self.plan_data,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        if data["version"] != FORMAT_VERSION:
            raise ValueError(f"The itinerary's version is {data['version']}, not {FORMAT_VERSION}.")
        return cls(
            [Stop(**stop) for stop in data["stops"]],
            [Part(**part | {"total": Decimal(part["total"])}) for part in data["parts"]],
            Decimal(data["budget"]),
            data["currency"],
            data["plan"],
        )

    def to_token(self) -> str:
        return signing.Signer(salt=SALT).sign_object(self.to_json(), compress=True)

    @classmethod
    def from_token(cls, token: str) -> Self:
        """Decode `token`, or raise `Refusal` if this site did not sign it."""
        try:
            return cls.from_json(signing.Signer(salt=SALT).unsign_object(token))
        except signing.BadSignature:
            raise Refusal("token", "invalid", "`token` is not that of a package.") from None


def get_minor_unit(currency: str) -> Decimal:
    return Decimal(1).scaleb(-get_currency_precision(currency))
