"""What a traveller asks to have priced, and its encoding as the recommender's occasion."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

from hotels.models import MAX_PARTY

MAX_NIGHTS, MAX_ROOMS, MAX_CHILD_AGE = 90, 15, 17
REQUIREMENTS = "breakfast", "free_cancellation"


@dataclass(frozen=True)
class Stay:
    """The nights from check-in to check-out."""

    check_in: date
    check_out: date

    @classmethod
    def from_occasion(cls, occasion: Mapping[str, str]) -> Self:
        return cls(*(date.fromisoformat(occasion[name]) for name in ("check_in", "check_out")))

    @property
    def occasion(self) -> dict[str, str]:
        return {"check_in": self.check_in.isoformat(), "check_out": self.check_out.isoformat()}

    @property
    def nights(self) -> int:
        return (self.check_out - self.check_in).days

    @property
    def dates(self) -> list[date]:
        return [self.check_in + timedelta(night) for night in range(self.nights)]


@dataclass(frozen=True)
class Party:
    """Guests who take exactly `rooms` rooms. Every child counts towards a room's capacity."""

    adults: int = 1
    children: tuple[int, ...] = ()
    """The children's ages."""
    rooms: int = 1

    def __post_init__(self) -> None:
        if not 1 <= self.rooms <= MAX_ROOMS:
            raise ValueError(f"rooms must be from 1 to {MAX_ROOMS}, not {self.rooms}.")
        if self.adults < self.rooms:
            raise ValueError(f"adults ({self.adults}) must be at least rooms ({self.rooms}).")
        if self.guests > MAX_PARTY:
            raise ValueError(f"A party has at most {MAX_PARTY} guests, not {self.guests}.")
        if not all(0 <= age <= MAX_CHILD_AGE for age in self.children):
            raise ValueError(f"Each age in children must be from 0 to {MAX_CHILD_AGE}.")

    @property
    def guests(self) -> int:
        return self.adults + len(self.children)


@dataclass(frozen=True)
class OfferRequest:
    """A stay, a party and the required terms. Without a stay, one night at base prices."""

    stay: Stay | None = None
    party: Party = Party()
    breakfast: bool = False
    free_cancellation: bool = False

    @classmethod
    def from_occasion(cls, occasion: Mapping[str, str]) -> Self:
        ages = tuple(int(age) for age in occasion.get("children", "").split(",") if age)
        adults = int(occasion.get("guests", 1)) - len(ages)
        return cls(
            Stay.from_occasion(occasion) if "check_in" in occasion else None,
            Party(adults, ages, int(occasion.get("rooms", 1))),
            *(name in occasion for name in REQUIREMENTS),
        )

    @property
    def occasion(self) -> dict[str, str]:
        """The values that differ from the defaults, so that equal requests share a cache key."""
        party = self.party
        values = {
            "guests": party.guests > 1 and party.guests,
            "children": ",".join(map(str, sorted(party.children))),
            "rooms": party.rooms > 1 and party.rooms,
            **{name: getattr(self, name) and "true" for name in REQUIREMENTS},
        }
        dates = self.stay.occasion if self.stay else {}
        return dates | {name: str(value) for name, value in values.items() if value}

    @property
    def nights(self) -> int:
        return self.stay.nights if self.stay else 1
