"""The error envelope of every API response: `{"errors": [{"field", "code", "message"}]}`."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import PermissionDenied, TooManyFieldsSent
from django.http import Http404, JsonResponse
from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.settings import api_settings

from recommender.exceptions import Refusal

Error = dict[str, str | None]
MAX_TEXT_LENGTH = 500


def build_error(field: str | None, code: str, message: str) -> Error:
    """Return one entry of the envelope."""
    return {"field": field and _sanitise(field), "code": code, "message": _sanitise(message)}


def _sanitise(text: str) -> str:
    """Truncate `text` and replace lone surrogates, because it may quote the client's input."""
    return text[:MAX_TEXT_LENGTH].encode(errors="replace").decode()


def build_envelope(errors: list[Error]) -> dict[str, list[Error]]:
    return {"errors": errors}


def build_error_response(status: int, code: str, message: str) -> JsonResponse:
    """Return an envelope with one error, for code that runs outside a DRF view."""
    return JsonResponse(build_envelope([build_error(None, code, message)]), status=status)


def get_errors(exception: Refusal | exceptions.APIException) -> list[Error]:
    """Return the envelope entries for `exception`."""
    if isinstance(exception, Refusal):
        return [build_error(exception.field, exception.code, str(exception))]
    return list(flatten_errors(exception.detail))


def get_status(exception: Refusal | exceptions.APIException) -> int:
    return exception.status if isinstance(exception, Refusal) else exception.status_code


def flatten_errors(detail: Any, field: str | None = None) -> Iterator[Error]:
    """Yield an entry for each leaf of DRF's nested `detail`.

    A field in a list of objects has a path such as `hotels[2].price`. A scalar has no index.
    """
    if isinstance(detail, dict):
        for name, child in detail.items():
            if name == api_settings.NON_FIELD_ERRORS_KEY:
                path = field
            elif isinstance(name, int):
                path = f"{field}[{name}]" if isinstance(child, dict) else field
            else:
                path = f"{field}.{name}" if field else name
            yield from flatten_errors(child, path)
    elif isinstance(detail, list):
        for child in detail:
            yield from flatten_errors(child, field)
    else:
        yield build_error(field, detail.code, detail)


def handle_exception(exception: Exception, context: dict[str, Any]) -> Response | None:
    """Return the envelope for a client error, or None to propagate any other exception.

    Under ATOMIC_REQUESTS, DRF's default handler would mark an outer transaction, such as that of a
    host's test, for rollback.
    """
    if isinstance(exception, TooManyFieldsSent):
        exception = Refusal(None, "too_many_parameters", "The URL has too many parameters.")
    elif isinstance(exception, Http404):
        exception = exceptions.NotFound()
    elif isinstance(exception, PermissionDenied):
        exception = exceptions.PermissionDenied()
    if not isinstance(exception, Refusal | exceptions.APIException):
        return None
    wait_seconds = getattr(exception, "wait", None)
    headers = {"Retry-After": str(wait_seconds)} if wait_seconds else None
    return Response(build_envelope(get_errors(exception)), get_status(exception), headers=headers)
