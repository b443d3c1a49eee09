"""Recording of handled errors, which the admin and the metrics report."""

import logging
import traceback
from contextlib import suppress
from pathlib import Path

from django.db import DatabaseError, InterfaceError, transaction
from django.db.models import F
from django.utils import timezone

from recommender.models import Failure

DATABASE_ERRORS = DatabaseError, InterfaceError
PACKAGE_PATH = str(Path(__file__).parent)

logger = logging.getLogger(__name__)


class capture_errors:  # noqa: N801 (named like contextlib.suppress)
    """A context manager that records and suppresses any error but a database error or `reraise`.

    To fall back, return from inside the block and put the fallback after it.
    """

    def __init__(self, stage: str, *, reraise: tuple[type[Exception], ...] = ()) -> None:
        self.stage = stage
        self.reraise: tuple[type[Exception], ...] = (*DATABASE_ERRORS, *reraise)

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: BaseException | None, frames: object) -> bool:
        if not isinstance(error, Exception) or isinstance(error, self.reraise):
            return False
        record_failure(self.stage, error)
        return True


def record_failure(stage: str, error: Exception) -> None:
    """Log and count `error`. Its message is not stored, as it may quote a visitor's data."""
    logger.error("%s failed.", stage, exc_info=error)
    # The innermost frames of the plugin identify the cause better than a frame inside NumPy.
    locations = [
        f"{Path(frame.filename).stem}.{frame.name}"
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename.startswith(PACKAGE_PATH)
    ]
    summary = " in ".join([type(error).__name__, *reversed(locations[-2:])])[:200]
    # The database itself may have failed.
    with suppress(*DATABASE_ERRORS), transaction.atomic():
        now = timezone.now()
        failure, created = Failure.objects.get_or_create(day=now.date(), stage=stage, error=summary)
        if not created:
            Failure.objects.filter(pk=failure.pk).update(count=F("count") + 1, last_at=now)
