"""The result of a hotel import."""

from dataclasses import dataclass, field

from django.template.defaultfilters import pluralize

from hotels.importing.history.differences import HotelChange
from hotels.importing.mapping.columns import ColumnDescription
from hotels.importing.storage.destinations import format_names
from recommender.tables.errors import RowErrors


@dataclass
class ImportReport:
    """The changes that an import made or, if `written` is false, would have made."""

    columns: dict[str, list[str]] = field(default_factory=dict)
    mapping: list[ColumnDescription] = field(default_factory=list)
    """Every column in file order. It is also set if the file is rejected after it was read."""
    unused_columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    row_errors: RowErrors = field(default_factory=RowErrors)
    error_message: str = ""
    """Why the file was rejected, or "" if it was accepted."""
    hint: str = ""
    """The command option that resolves the rejection."""
    written: bool = False
    added: int = 0
    updated: int = 0
    retired: int = 0
    sample_removed: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    """The number of hotels by kind of change. `updated` counts every row that matched a hotel."""
    largest_changes: list[HotelChange] = field(default_factory=list)

    def format_notes(self) -> list[str]:
        """Return sentences that describe how the columns were mapped and parsed."""
        field_sources = [
            name if names == [name] else f"{name} from {' and '.join(map(repr, names))}"
            for name, names in self.columns.items()
        ]
        return [
            *([f"Fields: {', '.join(field_sources)}."] if field_sources else []),
            *(
                [f"Columns not used: {format_names(self.unused_columns, max_count=100)}."]
                if self.unused_columns
                else []
            ),
            *self.notes,
        ]

    def format_summary(self) -> str:
        """Return the rejection message, or a sentence with the counts."""
        if self.error_message:
            return " ".join(filter(None, [self.error_message, self.hint, "Nothing was written."]))
        counts = [f"{self.added:,} hotel{pluralize(self.added)} added", f"{self.updated:,} updated"]
        if self.updated:
            unchanged_count = self.counts["unchanged"]
            counts[1] += (
                f" ({self.updated - unchanged_count:,} changed, {unchanged_count:,} unchanged)"
            )
        for count, label in (
            (self.retired, "retired"),
            (len(self.row_errors), "bad row{} skipped"),
            (self.sample_removed, "invented sample hotel{} removed"),
        ):
            if count:
                counts.append(f"{count:,} {label.format(pluralize(count))}")
        heading = "Imported:" if self.written else "Nothing is written yet. An import would give:"
        return f"{heading} {', '.join(counts)}."
