"""The file argument and the import options that several commands share."""

import io
import sys
from argparse import ArgumentParser, _ActionsContainer
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import IO, Any

from django.core.management import BaseCommand, CommandError

from hotels.importing.landmarks import LandmarkOptions
from hotels.importing.offer_rows import FileOptions, ImportResult
from hotels.importing.options import CHOICES, HELP, ImportOptions
from hotels.management.database import migrate_if_needed, translate_database_errors
from recommender.tables.errors import ImportFileError

ARGUMENT_SETTINGS: dict[str, dict[str, Any]] = {
    "map": {"action": "append", "metavar": "FIELD=COLUMN"},
    "attribute": {"action": "append", "metavar": "KIND:KEY[=COLUMN]"},
    "nights": {"type": int},
    "rating_scale": {"type": int},
    "skip_bad_rows": {"action": "store_true"},
    "retire_missing": {"action": "store_true"},
}


def add_import_options(parser: _ActionsContainer, names: Iterable[str], **help_texts: str) -> None:
    """Add a flag for each `Options` field in `names`. `help_texts` override the defaults."""
    for name in names:
        settings = {"help": help_texts.get(name, HELP[name]), **ARGUMENT_SETTINGS.get(name, {})}
        if name in CHOICES:
            settings["choices"] = CHOICES[name]
        parser.add_argument(f"--{name.replace('_', '-')}", **settings)


def add_dry_run_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="Report, but write nothing.")


def add_rating_file_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="Any format that import_hotels reads.")
    add_import_options(
        parser,
        ["map", "encoding", "sheet", "skip_bad_rows"],
        map="For user, item or rating.",
        skip_bad_rows="Use the good rows, and list the bad ones.",
    )


def build_options[T: ImportOptions | LandmarkOptions | FileOptions](
    options_class: type[T], arguments: dict[str, Any]
) -> T:
    """Return an `options_class` instance with the parsed `arguments` that were given."""
    names = (field.name for field in fields(options_class))
    return options_class(
        **{name: arguments[name] for name in names if arguments.get(name) is not None}
    )


def escape_unencodable_output() -> None:
    """Escape characters that the terminal cannot encode, so that printing a report cannot fail."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def open_input(path: Path) -> Iterator[IO[bytes]]:
    """Open `path`, and convert I/O errors and file rejections in the block to CommandError."""
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise CommandError(f"Cannot read {path}: {error.strerror or error}.") from error
    except ImportFileError as error:
        raise CommandError(str(error)) from error


def run_file_import(
    command: BaseCommand, path: Path, import_file: Callable[[IO[bytes]], ImportResult]
) -> None:
    """Call `import_file` on the file at `path`, and print the skipped rows and the summary."""
    escape_unencodable_output()
    migrate_if_needed()
    with open_input(path) as file, translate_database_errors():
        result = import_file(file)
    for line in result.row_errors:
        command.stderr.write(line)
    command.stdout.write(result.summary)
