"""The scope and hard filters of a request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Search:
    """A scope and hard filters by feature name. The field names are stored in every slate."""

    scope: str = ""
    """The subset of the catalogue that is ranked together, such as a destination. Empty for all."""
    at_least: Mapping[str, float] = field(default_factory=dict)
    at_most: Mapping[str, float] = field(default_factory=dict)
    tags: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # The remaining fields are not compared: changing them is no new evidence about the above.
    text: str = field(default="", compare=False)
    """Words that must all occur in an item's "text"."""
    occasion: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The context that sets prices and availability, such as dates. Only the catalogue reads it."""
    circles: Mapping[str, Sequence[float]] = field(default_factory=dict, compare=False)
    """A latitude, a longitude and a radius in km, by `Place` feature."""
    boxes: Mapping[str, Sequence[float]] = field(default_factory=dict, compare=False)
    """West, south, east and north in degrees, by `Place` feature."""
    locality: str = field(default="", compare=False)
    """A value that an item's "locality", such as its district, must equal."""

    @property
    def filters(self) -> dict[str, Any]:
        """The non-empty filters as JSON. `Search(scope, **filters)` is an equivalent search."""
        filters = {
            "at_least": dict(self.at_least),
            "at_most": dict(self.at_most),
            "tags": {name: sorted(set(labels)) for name, labels in self.tags.items() if labels},
            "text": self.text,
            "occasion": dict(self.occasion),
            "circles": {name: list(circle) for name, circle in self.circles.items()},
            "boxes": {name: list(box) for name, box in self.boxes.items()},
            "locality": self.locality,
        }
        return {name: value for name, value in filters.items() if value}
