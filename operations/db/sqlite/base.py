"""Django's SQLite back end, with a fair queue for the write lock.

SQLite's busy handler backs off as a writer waits, so newer writers can starve older ones.
"""

import fcntl
import os
import tempfile
import time
from pathlib import Path

from django.db import OperationalError
from django.db.backends.sqlite3 import base

WRITE_PROBE_BYTES = 64 * 1024
"""About what the transaction of a click or a slate appends to the write-ahead log."""


class DatabaseWrapper(base.DatabaseWrapper):
    """A SQLite connection whose transactions can queue on a file lock."""

    uses_write_queue = False
    """True in web workers only. A suspended command would block the queue indefinitely."""

    def check_writable(self) -> None:
        """Raise `OperationalError` if the database's file system rejects a write.

        The probe is a temporary file, as a transaction would wait for an import's write lock.
        """
        try:
            with tempfile.TemporaryFile(dir=Path(self.settings_dict["NAME"]).parent) as file:
                file.write(bytes(WRITE_PROBE_BYTES))
        except OSError as error:
            raise OperationalError(error.strerror) from error

    def _start_transaction_under_autocommit(self) -> None:
        """Begin once at the head of the queue. The kernel releases a killed process's lock."""
        if not self.uses_write_queue:
            return self._begin_transaction(queued_seconds=0)
        start_time = time.monotonic()
        queue = os.open(f"{self.settings_dict['NAME']}-queue", os.O_RDONLY | os.O_CREAT, 0o644)
        try:
            fcntl.flock(queue, fcntl.LOCK_EX)
            self._begin_transaction(queued_seconds=time.monotonic() - start_time)
        finally:
            os.close(queue)

    def _begin_transaction(self, queued_seconds: float) -> None:
        """Begin, deducting a long wait in the queue (behind an import) from the busy timeout."""
        timeout = self.settings_dict["OPTIONS"]["timeout"]
        if is_long_wait := queued_seconds > timeout / 30:
            self._set_busy_timeout(timeout - queued_seconds)
        try:
            super()._start_transaction_under_autocommit()  # type: ignore[misc]
        finally:
            if is_long_wait:
                self._set_busy_timeout(timeout)

    def _set_busy_timeout(self, seconds: float) -> None:
        self.connection.execute(f"PRAGMA busy_timeout = {max(0, round(1000 * seconds))}")
