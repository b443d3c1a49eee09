"""The `import_events` command."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError

from recommender.catalogues.registry import CATALOGUES
from recommender.conf import get_config
from recommender.exceptions import Refusal
from recommender.maintenance.event_import import ImportReport, import_event_log
from recommender.management.files import add_catalogue_argument
from recommender.progress import ProgressBar, create_progress_bar
from recommender.tables.errors import ImportFileError
from recommender.tables.event_log import EventLog, read_event_log
from recommender.tables.event_records import MAX_CLOCK_SKEW
from recommender.tables.event_rows import ReadOptions
from recommender.tables.numbers import DECIMAL_MARKS
from recommender.tables.table import ProgressCallback
from recommender.tracking.bulk_writer import Outcome


class Command(BaseCommand):
    help = "Load impressions and events from an event log or a flattened Google Analytics 4 export."

    def add_arguments(self, parser: CommandParser) -> None:
        add_argument = parser.add_argument
        add_argument("file", type=Path, help="CSV, TSV, XLSX, JSON, JSON Lines or XML.")
        add_catalogue_argument(parser)
        add_argument("--dry-run", action="store_true", help="Report, but write nothing.")
        add_argument("--skip-bad-rows", action="store_true", help="Import the good rows.")
        add_argument("--timezone", help="The zone of times that have none, such as Europe/Paris.")
        add_argument("--decimal", choices=DECIMAL_MARKS, help="Of prices and values.")
        add_argument("--encoding", default="", help="Detected by default.")
        add_argument("--sheet", default="", help="The sheet of a workbook.")

    def handle(self, *args: Any, file: Path, dry_run: bool, **options: Any) -> None:
        catalogue = CATALOGUES[options["catalogue"]]
        read_options = ReadOptions(
            options["encoding"],
            options["sheet"],
            options["decimal"],
            _parse_zone(options["timezone"]),
            datetime.now(UTC) + MAX_CLOCK_SKEW,
            catalogue.keys_of_external_ids,
        )
        try:
            with (
                _pause_garbage_collector(),
                self._show_progress() as progress,
                file.open("rb") as stream,
                read_event_log(stream, catalogue.item_name, read_options, progress) as log,
            ):
                self._check_rows(log, options["skip_bad_rows"])
                report = import_event_log(catalogue, log, dry_run=dry_run, progress=progress)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror or error}.") from error
        except (ImportFileError, Refusal) as error:
            raise CommandError(str(error)) from error
        except DatabaseError as error:
            message = f"Database error: {error}. Fix it, then repeat the import to complete it."
            raise CommandError(message) from error
        for line in sorted(report.conflict_lines):
            self.stderr.write(f"line {line}: skipped, as a different event or list has its id")
        self.stdout.write("\n".join(_format_report(log, report, dry_run)))

    def _check_rows(self, log: EventLog, skip_bad_rows: bool) -> None:
        """Report every bad row, and raise `CommandError` unless they are to be skipped."""
        self.stdout.write("\n".join(log.notes))
        if log.errors and not (skip_bad_rows and log.valid_row_count):
            advice = "Fix them, or give --skip-bad-rows." if log.valid_row_count else "Fix them."
            heading = f"Bad rows: {len(log.errors):,}. Nothing was imported. {advice}"
            raise CommandError("\n".join([heading, *log.errors]))
        for line in log.errors:
            self.stderr.write(line)

    @contextmanager
    def _show_progress(self) -> Iterator[ProgressCallback]:
        """Yield a callback that shows one bar for each stage."""
        bars: dict[str, ProgressBar] = {}
        with ExitStack() as stack:

            def update_progress(stage: str, completed: int, total: int) -> None:
                if stage not in bars:
                    stack.close()
                    bars[stage] = stack.enter_context(
                        create_progress_bar(self.stdout, stage, 100, "percent")
                    )
                bars[stage].update(100 * completed // max(total, 1) - bars[stage].n)

            yield update_progress


@contextmanager
def _pause_garbage_collector() -> Iterator[None]:
    """Disable cycle collection, which would repeatedly scan an import's acyclic records."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _parse_zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise CommandError(f"--timezone {name!r} is not a zone such as Europe/Paris.") from None


def _format_report(log: EventLog, report: ImportReport, dry_run: bool) -> Iterator[str]:
    counts, config = report.row_counts, get_config()
    yield (
        f"{'Dry run: would import' if dry_run else 'Imported'} {report.new_row_count:,} new rows "
        f"of {log.row_count:,}. Users: {log.user_count:,}. "
        f"Already imported: {counts[Outcome.DUPLICATE]:,}. "
        f"Skipped as bad: {len(log.errors) + counts[Outcome.CONFLICT]:,}."
    )
    if listless_count := counts[Outcome.UNKNOWN_LIST] + counts[Outcome.NOT_IN_LIST]:
        yield f"Events kept without their list, which is unknown or lacks them: {listless_count:,}."
    yield (
        f"Retention will delete {report.expired_row_count:,} of the new rows: those of users idle "
        f"for {config.IDLE_VISITOR_DAYS} days, and those older than {config.SLATE_DAYS} days. "
        "Their counts for each item are kept."
    )
