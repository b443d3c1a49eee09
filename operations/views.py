"""The health check."""

from django.db import DatabaseError, InterfaceError, connection
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache

from hotels.models import Destination
from operations.storage_errors import has_recent_storage_error


@never_cache
def check_health(request: HttpRequest) -> HttpResponse:
    """Respond with 200 if the database can be read and written, and otherwise with 503."""
    try:
        Destination.objects.exists()
    except DatabaseError, InterfaceError:
        return HttpResponse("The database cannot be reached.\n", "text/plain", 503)
    if not _is_database_writable():
        return HttpResponse("The database cannot be written to.\n", "text/plain", 503)
    return HttpResponse("ok\n", "text/plain")


def _is_database_writable() -> bool:
    try:
        connection.check_writable()  # type: ignore[attr-defined]
    except DatabaseError:
        return False
    return not has_recent_storage_error()
