"""Execution of the admin's jobs: in the request, in a child process or in a Celery worker."""

import hashlib
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from typing import IO, Any

import orjson
from django.conf import settings
lazy from celery import current_app
lazy from kombu.exceptions import OperationalError

from hotels.importing.history.undo import undo_import
from hotels.importing.hotels import import_hotels
from hotels.importing.mapping.columns import describe_columns
from hotels.importing.options import ImportOptions
from hotels.importing.report import ImportReport
from hotels.importing.uploads.forms import name_controls
from hotels.importing.uploads.jobs import Job, get_upload_path
from hotels.models import SavedMapping
from recommender.tables.errors import ImportFileError, append_hint
from recommender.tables.table import read_table

logger = logging.getLogger(__name__)
TASK_NAME = "hotels.tasks.run_import_job"
MAX_ERRORS_SHOWN = 1000


def start_job(job: Job, request: dict[str, Any], is_large: bool) -> None:
    """Create and start `job`, unless it exists. A small job has finished on return."""
    if not job.create(request):
        return
    if not is_large:
        run_job(job.id)
    elif settings.RECOMMENDER["BACKGROUND"] == "celery":
        try:
            current_app.send_task(TASK_NAME, [job.id], ignore_result=True)
        except OperationalError:
            job.write("result", {"error": "The task queue is unreachable. Nothing was written."})
    else:
        threading.Thread(target=_run_in_subprocess, args=[job], daemon=True).start()


def _run_in_subprocess(job: Job) -> None:
    """Run `job` in a child process, which frees its memory and holds no web worker's GIL."""
    command = [sys.executable, "-m", "django", "run_import_job", job.id]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    if subprocess.run(command, env=environment, stdin=subprocess.DEVNULL).returncode:
        job.report_progress("Failed", 0, 1)


def run_job(job_id: str) -> None:
    """Run the job and store its result. A redelivered or expired task has no effect."""
    job = Job(job_id)
    with job.lock():
        if not (request := job.read("request")) or job.read("progress") or job.has_expired():
            return
        job.report_progress("Starting", 0, 1)
        result: dict[str, Any]
        try:
            if request["action"] == "undo":
                summary = undo_import(request["change_id"], request["user_id"], job.report_progress)
                result = {"summary": summary, "written": True}
            else:
                with get_upload_path(request["token"]).open("rb") as file:
                    result = _import_upload(job, request, file)
        except ImportFileError as error:
            result = {"error": error.message}
        except Exception:
            logger.exception("The job %s failed", job_id)
            result = {"error": "The job failed. The server's log has the cause."}
        job.write("result", result)


def _digest_headers(headers: Iterable[str]) -> str:
    return hashlib.sha256(orjson.dumps(sorted(headers))).hexdigest()


def _import_upload(job: Job, request: dict[str, Any], file: IO[bytes]) -> dict[str, Any]:
    """Preview or import `file`, and return the page's context."""

    def run_import(options: dict[str, Any]) -> ImportReport:
        file.seek(0)
        import_options = ImportOptions(
            **options,
            dry_run=request["action"] == "preview",
            user_id=request["user_id"],
            source=request["name"],
        )
        return import_hotels(file, import_options, job.report_progress)

    report = run_import(options := request["options"])
    if not report.mapping:
        # No header was recognised, so staff need the menus for the first row.
        file.seek(0)
        encoding, sheet = options.get("encoding", ""), options.get("sheet", "")
        with suppress(ImportFileError), read_table(file, bool, encoding, sheet) as table:
            report.mapping = describe_columns(table, {})
    digest = _digest_headers(column.column for column in report.mapping)
    if request.get("is_new") and (saved := SavedMapping.objects.filter(pk=digest).first()):
        options = options | {"column_fields": saved.column_fields}
        report = run_import(options)
        report.notes.append("The menus are as they were for the last file with these headers.")
    if report.written:
        get_upload_path(request["token"]).unlink(missing_ok=True)
        if column_fields := options["column_fields"]:
            SavedMapping(digest, column_fields).save()
        else:
            SavedMapping.objects.filter(pk=digest).delete()
    summary = report.format_summary()
    return {
        "options": options,
        "written": report.written,
        "summary": summary,
        "error": report.error_message
        and name_controls(append_hint(report.error_message, report.hint)),
        "columns": list(map(asdict, report.mapping)),
        "notes": list(map(name_controls, report.notes)),
        "row_errors": list(map(name_controls, islice(report.row_errors, MAX_ERRORS_SHOWN))),
        "row_error_count": len(report.row_errors),
        "counts": report.counts,
        "changes": report.largest_changes,
    }
