"""The host's extension points in the generic endpoints."""

from collections.abc import Sequence
from typing import Any

from recommender.engine.explanations.preferences import Leaning
from recommender.models import Visitor


class Hooks:
    """The default hooks. Pass an instance of a subclass to `api_urls`."""

    def reasons(self, codes: Sequence[str]) -> list[str]:
        """Return the display text for an item's `kind:feature:label` reason codes."""
        return list(codes)

    def leanings(self, found: Sequence[Leaning], scope: str) -> list[str]:
        """Return the display text for each inferred preference in `found`."""
        return [preference.code for preference in found]

    def before_save(self, visitor: Visitor, item: str) -> None:
        """Validate a save. Raise `Refusal` if the host's list of saved items is full."""

    def after_save(self, visitor: Visitor, item: str, undone: bool) -> None:
        """Update the host's list after a save or its undo. A retry calls this again."""

    def export(self, account: Any) -> dict[str, Any]:
        """Return the host's data about `account`, to add to `me/export/`."""
        return {}
