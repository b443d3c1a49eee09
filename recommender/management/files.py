"""The arguments and output files that several commands share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from django.core.management.base import CommandError, CommandParser

from recommender.catalogues.registry import CATALOGUES


def add_catalogue_argument(parser: CommandParser) -> None:
    """Add `--catalogue`, which is optional if only one is not auxiliary."""
    names = [name for name, catalogue in CATALOGUES.items() if not catalogue.is_auxiliary]
    default_name = names[0] if len(names) == 1 else None
    parser.add_argument(
        "--catalogue", choices=CATALOGUES, default=default_name, required=not default_name
    )


@contextmanager
def create_private_file(path: str) -> Iterator[TextIO]:
    """Create a file that only its owner may read, and delete it if the block fails."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with os.fdopen(descriptor, "w", encoding="utf-8", newline="") as stream:
                yield stream
        except BaseException:
            # A partial log would be indistinguishable from a complete one.
            Path(path).unlink()
            raise
    except OSError as error:
        raise CommandError(f"Cannot create {path}: {error.strerror}.") from error
