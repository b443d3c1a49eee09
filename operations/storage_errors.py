"""Records when the database last rejected a request's write, for `/healthz`.

No cheap query reveals that PostgreSQL's disk is full: only a write that extends a file fails.
"""

import mmap
import time

UNHEALTHY_SECONDS = 30.0
SQLITE_ERROR_NAMES = "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY"
SQLSTATES = "53100", "58030"  # disk_full, io_error

# Anonymous shared memory: the workers that a server forks all see it, and it needs no disk space.
_unhealthy_until = memoryview(mmap.mmap(-1, 8)).cast("d")


def record_storage_error(error: BaseException) -> None:
    """Mark this server unhealthy for `UNHEALTHY_SECONDS` if storage caused the database `error`."""
    cause = error.__cause__
    if (
        getattr(cause, "sqlite_errorname", "").startswith(SQLITE_ERROR_NAMES)
        or getattr(cause, "sqlstate", None) in SQLSTATES
    ):
        _unhealthy_until[0] = time.monotonic() + UNHEALTHY_SECONDS


def has_recent_storage_error() -> bool:
    return time.monotonic() < _unhealthy_until[0]
