"""The admin's upload page, which previews an import before it writes."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from hotels.importing.history.differences import HotelChange, format_value
from hotels.importing.history.recorder import MAX_EXAMPLES
from hotels.importing.uploads.forms import UploadForm
from hotels.importing.uploads.jobs import Job, get_upload_path, store_upload
from hotels.importing.uploads.runner import start_job

IMPORT_PERMISSIONS = [
    f"hotels.{verb}_{model}" for verb in ("add", "change") for model in ("hotel", "destination")
]
MAX_INLINE_BYTES = 200_000
"""A larger file is imported by a background job, so that no request reaches its timeout."""


def group_changes(counts: Mapping[str, int], changes: Sequence[HotelChange]) -> list[Any]:
    """Return the `sections` of `changes.html`."""
    rows: dict[str, list[Any]] = {kind: [] for kind in MAX_EXAMPLES}
    for change in changes:
        fields = [
            (row["field"], format_value(row["old"]), format_value(row["new"]))
            for row in change["differences"]
            if change["kind"] != "added" or row["new"]
        ]
        rows[change["kind"]].append((change, fields))
    return [(kind, counts[kind], rows[kind]) for kind in rows if rows[kind]]


def render_upload_page(request: HttpRequest, job_id: str, context: dict[str, Any]) -> HttpResponse:
    """Render the form with the progress or result of a job, or start the next job."""
    if not request.user.has_perms(IMPORT_PERMISSIONS):
        raise PermissionDenied
    job = Job(job_id)
    job_request = job.read("request") if job_id else {}
    if job_id and job_request.get("user_id") != request.user.pk:
        messages.error(request, "Choose a file. An earlier one is kept for a day at most.")
        return redirect("admin:hotels_hotel_import")
    is_undo = job_request.get("action") == "undo"
    context |= {"title": "Undo the import" if is_undo else "Import hotels", "job": job_request}
    result = job.get_result() if job_id else {}
    if job_id and not result:
        context["progress"] = job.read("progress")
        return render(request, "admin/hotels/hotel/job.html", context)
    if result.get("written") or is_undo:
        level = messages.SUCCESS if result.get("written") else messages.ERROR
        messages.add_message(request, level, result.get("error") or result["summary"])
        return redirect(f"admin:hotels_{'bulkchange' if is_undo else 'hotel'}_changelist")
    options = result.get("options") or job_request.get("options", {})
    data = (request.POST, request.FILES) if request.method == "POST" else ()
    form = UploadForm(*data, columns=result.get("columns", ()), options=options)
    if form.is_valid():
        if "confirm" in request.POST and job_request:
            next_job = _confirm_import(job, job_request, form, result)
        else:
            next_job = _start_preview(job_request | {"user_id": request.user.pk}, form)
        if next_job:
            return redirect("admin:hotels_hotel_import", next_job.id)
    sections = group_changes(result.get("counts", {}), result.get("changes", ()))
    context |= {"form": form, "result": result, "sections": sections}
    return render(request, "admin/hotels/hotel/import.html", context)


def _start_preview(job_request: dict[str, Any], form: UploadForm) -> Job | None:
    options = form.get_options()
    if file := form.cleaned_data["file"]:
        job_request |= {"token": store_upload(file), "name": file.name, "size": file.size}
        options["column_fields"] = {}
    if "token" not in job_request or not get_upload_path(job_request["token"]).exists():
        form.add_error("file", "Choose a file.")
        return None
    job_request |= {"action": "preview", "options": options, "is_new": bool(file)}
    start_job(
        job := Job(secrets.token_hex(16)), job_request, job_request["size"] > MAX_INLINE_BYTES
    )
    return job


def _confirm_import(
    preview: Job, job_request: dict[str, Any], form: UploadForm, result: dict[str, Any]
) -> Job | None:
    if result["error"] or form.cleaned_data["file"] or form.get_options() != result["options"]:
        form.add_error(None, "The file or the options have changed. Preview them first.")
        return None
    job_request |= {"action": "import", "options": result["options"], "is_new": False}
    # The id is deterministic, so that a repeated submission finds the first one's job.
    start_job(
        job := Job(f"{preview.id}-import"), job_request, job_request["size"] > MAX_INLINE_BYTES
    )
    return job
