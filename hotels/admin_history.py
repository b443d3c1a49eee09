"""The admin pages of recorded imports and bulk actions."""

import csv
from collections.abc import Iterator
from io import StringIO
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path
from django.utils.crypto import salted_hmac
from django.views.decorators.http import require_POST

from hotels.importing.history.differences import HIDDEN_FIELDS, format_counts
from hotels.importing.history.recorder import iter_batches
from hotels.importing.history.undo import get_latest_import
from hotels.importing.uploads.jobs import Job
from hotels.importing.uploads.runner import start_job
from hotels.importing.uploads.views import IMPORT_PERMISSIONS, group_changes
from hotels.models import BulkChange
from recommender.tables.cells import escape_free_text

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin

SUMMARY_FIELDS = "source", "user", "created_at", "format_hotel_counts", "undone_at"


@admin.register(BulkChange)
class BulkChangeAdmin(ModelAdmin):
    """Shows who changed which hotels, with the old values, and undoes the latest import."""

    fields = SUMMARY_FIELDS
    list_display = ["__str__", *SUMMARY_FIELDS]
    list_filter = ["action"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).select_related("user").defer("largest_changes")

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perms(IMPORT_PERMISSIONS) or super().has_view_permission(request)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    @admin.display(description="hotels")
    def format_hotel_counts(self, change: BulkChange) -> str:
        return format_counts(change.counts)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        change = context["original"]
        context["sections"] = group_changes(change.counts, change.largest_changes)
        context["can_undo"] = change == get_latest_import() and _can_undo(request, change)
        return super().render_change_form(request, context, *args, **kwargs)

    def get_urls(self) -> list[URLPattern]:
        undo_view = self.admin_site.admin_view(require_POST(self.undo_view))
        csv_view = self.admin_site.admin_view(self.csv_view)
        return [
            path("<int:pk>/undo/", undo_view, name="hotels_bulkchange_undo"),
            path("<int:pk>/changes.csv", csv_view, name="hotels_bulkchange_csv"),
            *super().get_urls(),
        ]

    def undo_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        change = get_object_or_404(BulkChange, pk=pk)
        if not _can_undo(request, change):
            raise PermissionDenied
        # The CSRF token differs for each page view, so only a repeated submission shares a job.
        key = repr((pk, request.user.pk, request.POST.get("csrfmiddlewaretoken")))
        job = Job(salted_hmac("hotels.undo", key, algorithm="sha256").hexdigest())
        job_request = {"action": "undo", "change_id": pk, "user_id": request.user.pk}
        start_job(job, job_request, is_large=change.batches.count() > 2)
        return redirect("admin:hotels_hotel_import", job.id)

    def csv_view(self, request: HttpRequest, pk: int) -> StreamingHttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        headers = {"Content-Disposition": f'attachment; filename="changes-{pk}.csv"'}
        chunks = _iter_csv_chunks(get_object_or_404(BulkChange, pk=pk))
        return StreamingHttpResponse(chunks, content_type="text/csv", headers=headers)


def _can_undo(request: HttpRequest, change: BulkChange) -> bool:
    delete_permissions = ["hotels.delete_hotel"] if change.counts.get("added") else []
    return request.user.has_perms([*IMPORT_PERMISSIONS, *delete_permissions])


def _iter_csv_chunks(change: BulkChange) -> Iterator[str]:
    yield "\ufeffchange,id,name,field,old,new\r\n"
    for entries in iter_batches(change):
        writer = csv.writer(output := StringIO())
        for entry in entries:
            for field, values in (entry.differences or {"": (None, None)}).items():
                if field not in HIDDEN_FIELDS:
                    row = entry.kind, entry.external_id, entry.name, field, *values
                    writer.writerow(
                        escape_free_text(cell) if isinstance(cell, str) else cell for cell in row
                    )
        yield output.getvalue()
