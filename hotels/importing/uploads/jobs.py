"""The state of the admin's preview, import and undo jobs.

It is stored in files, because an import's transaction would hide its progress in the database.
"""

import fcntl
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import orjson
from django.conf import settings

TTL_SECONDS = 24 * 3600
START_TIMEOUT_SECONDS = 3600


def get_upload_path(name: str) -> Path:
    return Path(settings.DATA_DIR, "uploads", name)


def store_upload(file: IO[bytes]) -> str:
    """Save `file` where any worker can read it, and return its token."""
    path = get_upload_path(secrets.token_hex(16))
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with path.open("wb") as output:
        shutil.copyfileobj(file, output)
    return path.name


def delete_expired_uploads(**_: Any) -> None:
    """Receive `cleanup_due`."""
    for path in get_upload_path("").glob("*"):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - TTL_SECONDS:
                path.unlink()


@dataclass(frozen=True)
class Job:
    """A job's JSON documents: `request`, `progress` once it has started, and `result`."""

    id: str

    def _get_path(self, document: str) -> Path:
        return get_upload_path(f"{self.id}.{document}")

    def read(self, document: str) -> dict[str, Any]:
        """Return the document, or an empty one if it does not exist."""
        with suppress(FileNotFoundError):
            return dict(orjson.loads(self._get_path(document).read_bytes()))
        return {}

    def _write_temporary_file(self, values: dict[str, Any]) -> Path:
        path = self._get_path(secrets.token_hex(8))
        path.parent.mkdir(mode=0o700, exist_ok=True)
        path.write_bytes(orjson.dumps(values))
        return path

    def write(self, document: str, values: dict[str, Any]) -> None:
        self._write_temporary_file(values).replace(self._get_path(document))

    def create(self, request: dict[str, Any]) -> bool:
        """Store `request` and return True, unless the job exists, as after a double click."""
        path = self._write_temporary_file(request | {"created_at": time.time()})
        try:
            self._get_path("request").hardlink_to(path)
        except FileExistsError:
            return False
        finally:
            path.unlink()
        return True

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Mark the job as running. The kernel releases a killed process's lock."""
        with self._get_path("lock").open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def report_progress(self, stage: str, completed: int, total: int) -> None:
        self.write("progress", {"stage": stage, "percent": 100 * completed // max(total, 1)})

    def has_expired(self) -> bool:
        return bool(time.time() - self.read("request")["created_at"] > START_TIMEOUT_SECONDS)

    def get_result(self) -> dict[str, Any]:
        """Return the result, an error if the job's process died, or nothing while it is pending."""
        with self._get_path("lock").open("ab") as file, suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            if not self.read("result") and (self.read("progress") or self.has_expired()):
                return {"error": "The job was interrupted. Check Bulk changes, and try again."}
        return self.read("result")
