"""A visitor's events on one slate, and the pairwise preferences that they imply."""

import uuid
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

from recommender.engine.candidates.filters import Search
from recommender.engine.click_model.inputs import CandidateList
from recommender.engine.features.basis import Basis
from recommender.engine.features.types import Items

EXAMINATION_DEPTH = 6
"""The number of items below the lowest event that the visitor is assumed to have examined."""
MAX_CHOICES = 48
"""Strategies learn from the newest choices only, which bounds the cost of a long history."""


class EventStrength(IntEnum):
    """The strength of an event as feedback. The names must match those of `Event.Type`."""

    DISMISS = -1
    NONE = 0
    CLICK = 1
    SAVE = 2
    BOOK_CLICK = 3
    BOOKING = 4


@dataclass(frozen=True, eq=False)
class Choice:
    """A slate and one visitor's feedback on it."""

    shown_items: Items
    """In display order. A single item was reached by a link, and not chosen from a slate."""
    strengths: tuple[int, ...]
    """The strength of the strongest event on each item."""
    basis: Basis
    """The basis of the scope in which the slate was shown."""
    timestamp: float = 0.0
    """In seconds."""
    search: Search = field(default_factory=Search)
    skipped_slate: Items | None = None
    """Another slate, shown at about the same time, in which the visitor opened nothing."""
    slate_id: uuid.UUID = field(default_factory=uuid.uuid4)
    ends_session: bool = False
    """Whether the visitor explicitly started a new session after this choice."""
    ratings: Mapping[str, float] = field(default_factory=dict)
    """Explicit ratings out of 10, by key. `strengths` reflects them too."""
    candidates: CandidateList | None = None
    """For a caller's list: all of it, with the interactions before it. None for a served slate.

    The click model's logits for it then replace the position and item biases.
    """
    is_recommended: bool = False
    """Whether a strategy selected the slate's items for this visitor."""

    @cached_property
    def cache_key(self) -> Hashable:
        """A key that is equal for choices with the same evidence. Slates are immutable."""
        # UUID.__hash__ runs in Python, and a history is hashed several times for each slate.
        return (
            self.slate_id.int,
            self.strengths,
            self.timestamp,
            self.skipped_slate is None,
            self.ends_session,
            self.candidates and tuple(event[:4] for event in self.candidates.interactions),
        )

    @cached_property
    def examined_strengths(self) -> tuple[int, ...]:
        """`strengths`, truncated after the last item that the visitor probably examined."""
        last_row = max((row for row, strength in enumerate(self.strengths) if strength), default=0)
        return self.strengths[: last_row + 1 + EXAMINATION_DEPTH]

    @cached_property
    def preferences(self) -> list[tuple[int, list[int]]]:
        """Each chosen row, with the examined rows that it is preferred to."""
        return derive_preferences(self.examined_strengths)

    @cached_property
    def dismissals(self) -> list[tuple[int, list[int]]]:
        """Each dismissed row, with the examined rows that have no event."""
        neutral_rows = [row for row, strength in enumerate(self.examined_strengths) if not strength]
        return [
            (row, neutral_rows)
            for row, strength in enumerate(self.examined_strengths)
            if strength < 0
        ]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The constraints, as (preferred row, other row)."""
        pairs = [(winner, loser) for winner, losers in self.preferences for loser in losers]
        return pairs + [(winner, loser) for loser, winners in self.dismissals for winner in winners]


def derive_preferences(strengths: Sequence[int]) -> list[tuple[int, list[int]]]:
    """Return each row of positive strength, with the rows of strictly lower strength."""
    return [
        (winner, [row for row, strength in enumerate(strengths) if strength < winner_strength])
        for winner, winner_strength in enumerate(strengths)
        if winner_strength > 0
    ]


def get_recent_choices(choices: Sequence[Choice]) -> Sequence[Choice]:
    """Return the newest 33 to 48 choices, after all older ones that have explicit ratings.

    The window starts at the lowest slate id among its 16 possible starts. It therefore moves about
    once in eight clicks, and the state cached for the previous click usually still applies.
    """
    if len(choices) < MAX_CHOICES:
        return choices
    window = choices[-MAX_CHOICES:]
    start = len(choices) - MAX_CHOICES + min(range(16), key=lambda row: window[row].slate_id.int)
    return [*(choice for choice in choices[:start] if choice.ratings), *choices[start:]]
