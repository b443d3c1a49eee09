"""Responds with 503 and `Retry-After` while the database is unavailable."""

import logging
import sys
from collections.abc import Callable
from typing import Any

from django.core.signals import got_request_exception
from django.db import InterfaceError, OperationalError
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.utils.cache import add_never_cache_headers
from django.utils.html import format_html
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from operations.db.postgresql.timeout import statement_timeout_seconds
from operations.storage_errors import record_storage_error
from recommender.api.errors import build_error_response

type View = Callable[[HttpRequest], HttpResponse]

RETRY_AFTER_SECONDS = 5
STATEMENT_TIMEOUT_SECONDS = 10.0
"""For each PostgreSQL statement outside the admin, where staff may run long operations."""
READ_ONLY_SQLSTATE = "25006"
ERROR_PAGE = (
    '<!doctype html><html lang="{}"><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    "<title>{title}</title><main><h1>{title}</h1><p>{text}</p></main></html>"
)

logger = logging.getLogger(__name__)


class DatabaseUnavailableMiddleware:
    """Applies the statement timeout, and converts a database outage to a 503 response."""

    def __init__(self, get_response: View) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        is_admin = request.path_info.startswith("/admin/")
        with statement_timeout_seconds.set(None if is_admin else STATEMENT_TIMEOUT_SECONDS):
            response = self.get_response(request)
        if error := vars(request).pop("database_outage", None):
            response = _handle_outage(request, error)
        if response.status_code == 503:
            response.headers.setdefault("Retry-After", str(RETRY_AFTER_SECONDS))
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not is_outage(error):
            return None
        # No traceback, because every request raises the same error.
        logger.error("The database cannot be used: %s", error)
        return _handle_outage(request, error)


@receiver(got_request_exception)
def flag_outage(request: HttpRequest | None = None, **_: Any) -> None:
    """Flag an outage in middleware or the 404 page, which `process_exception` does not receive."""
    if request and (error := sys.exception()) and is_outage(error):
        vars(request)["database_outage"] = error


def is_outage(error: BaseException) -> bool:
    """Return whether `error` is a lost connection, a timeout, a full disk or a read-only server."""
    if isinstance(error, OperationalError | InterfaceError):
        # SQLite raises the same class for an invalid query.
        return getattr(error.__cause__, "sqlite_errorname", "") != "SQLITE_ERROR"
    return getattr(error.__cause__, "sqlstate", None) == READ_ONLY_SQLSTATE


def _handle_outage(request: HttpRequest, error: BaseException) -> HttpResponse:
    record_storage_error(error)
    response: HttpResponse
    if request.path_info.startswith("/api/"):
        message = "The database cannot be reached. Send the same call again in a moment."
        response = build_error_response(503, "unavailable", message)
    else:
        # The site's templates query the database, so none of them can be used.
        title, text = _("Back in a moment"), _("Please reload this page in a few seconds.")
        page = format_html(ERROR_PAGE, get_language(), title=title, text=text)
        response = HttpResponse(page, status=503)
    add_never_cache_headers(response)
    return response
