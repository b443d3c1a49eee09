"""Options of hotel and rating imports, with their help texts and choices."""

from dataclasses import dataclass, field

from recommender.tables.numbers import DECIMAL_MARKS

RATING_SCALES = (1, 5, 10, 20, 100)
KM_PER_UNIT = {"km": 1.0, "m": 0.001, "mi": 1.609344, "ft": 0.0003048}
MAX_NIGHTS = 365

# The command's flags and the upload page's fields are both built from these.
HELP = {
    "destination": "The town of the hotels whose rows name none.",
    "currency": "The currency of prices that state none, such as EUR.",
    "map": "field=column: read a field from this column. With no column, leave the field alone.",
    "attribute": "number:key=column or label:key=column: declare an attribute of your own.",
    "nights": "How many nights each price is for.",
    "decimal": "The decimal mark, where 1.250 could mean two things.",
    "rating_scale": "The best possible rating, where the file does not state it.",
    "distance_unit": "The unit of distances that state none.",
    "encoding": "The file's encoding, such as cp1252, if it was detected wrongly.",
    "sheet": "The workbook's sheet to read.",
    "id_prefix": "Put before every id, when two files number their hotels alike.",
    "skip_bad_rows": "Import the good rows, and list the bad ones.",
    "retire_missing": "Hide the hotels that the file lacks, in the destinations that it covers.",
}
CHOICES: dict[str, tuple[str | int, ...]] = {
    "decimal": tuple(DECIMAL_MARKS),
    "rating_scale": RATING_SCALES,
    "distance_unit": tuple(KM_PER_UNIT),
}


@dataclass(frozen=True)
class ImportOptions:
    """How to read and write a file. `HELP` describes the command's options."""

    destination: str = ""
    currency: str = ""
    map: list[str] = field(default_factory=list)
    attribute: list[str] = field(default_factory=list)
    nights: int | None = None
    decimal: str = ""
    rating_scale: int | None = None
    distance_unit: str = ""
    encoding: str = ""
    sheet: str = ""
    id_prefix: str = ""
    skip_bad_rows: bool = False
    retire_missing: bool = False
    dry_run: bool = False
    column_fields: dict[str, str] = field(default_factory=dict)
    """The admin's menus: the field of each column, or "" to ignore it."""
    user_id: int | None = None
    source: str = ""
    """The file's name or the interface. It is recorded with `user_id`."""
