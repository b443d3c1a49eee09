"""Removes tokens and personal data from log records, whichever library or handler writes them.

An exception's message may quote a row, a header or a password. A record therefore keeps the
exception's type and traceback, and its message only if that is known to be safe.
"""

import logging
import logging.config
import re
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

SAFE_EXCEPTION_TYPES = {
    # These say why the site's PostgreSQL or Redis is unreachable.
    "psycopg.OperationalError",
    "psycopg.errors.ConnectionTimeout",
    "redis.exceptions.ConnectionError",
    "redis.exceptions.TimeoutError",
    # These contain only identifiers from the code and the settings.
    "AttributeError",
    "ImportError",
    "ModuleNotFoundError",
    "NameError",
    "UnboundLocalError",
    "django.core.exceptions.ImproperlyConfigured",
    "django.template.exceptions.TemplateDoesNotExist",
    # These have constant messages.
    "FloatingPointError",
    "IndexError",
    "OverflowError",
    "RecursionError",
    "ZeroDivisionError",
    "numpy.linalg.LinAlgError",
}
"""Exact types whose messages contain no data. Their subclasses' messages may."""
SAFE_SQLSTATES = "08", "23", "25", "28", "3D", "40", "425", "427", "42P", "53", "54", "55", "57"
"""Prefixes of the PostgreSQL errors whose primary message names only tables, columns and limits."""
QUOTED_SUFFIX = re.compile(r"['\"].*", re.DOTALL)
UNSAFE_GUNICORN_PREFIXES = "Invalid request", "Error handling request"
"""Gunicorn follows these with the client's IP address or request."""


def configure_logging(config: dict[str, Any]) -> None:
    logging.setLogRecordFactory(RedactingLogRecord)
    logging.config.dictConfig(config)


class RedactingLogRecord(logging.LogRecord):
    """A log record whose exceptions are redacted before any handler sees them."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.exc_info and (error := self.exc_info[1]):
            # A formatter uses `exc_text` instead of formatting `exc_info`.
            self.exc_text = "".join(_format_traceback(error)).rstrip()
        self.msg = _redact_value(self.msg)
        if isinstance(self.args, Mapping):
            # Celery passes a task's exception as a string, under the key `exc`.
            self.args = {**self.args, "exc": "an error"} if "exc" in self.args else self.args
        elif self.args:
            self.args = tuple(map(_redact_value, self.args))
        if self.name == "gunicorn.error":
            for prefix in filter(str(self.msg).startswith, UNSAFE_GUNICORN_PREFIXES):
                self.msg, self.args = prefix, ()


def redact_request_path(record: logging.LogRecord) -> bool:
    """Replace Django's message about a request, which quotes its path or headers, by its route."""
    if (request := vars(record).get("request")) and hasattr(request, "resolver_match"):
        record.msg = "%s for %s"
        record.args = vars(record).get("status_code", "Error"), get_route(request)
    return True


def get_route(request: Any) -> str:
    """Return the URL pattern that `request` matched, which contains no client-supplied text."""
    return f"/{request.resolver_match.route}" if request.resolver_match else "(no route)"


def describe_error(error: BaseException) -> str:
    """Return the type of `error`, and the first safe message in its chain of causes."""
    messages = [message for cause in _list_causes(error) if (message := _get_safe_message(cause))]
    return ": ".join([_get_type_name(error), *messages[:1]])


def _redact_value(value: Any) -> Any:
    return describe_error(value) if isinstance(value, BaseException) else value


def _get_type_name(error: BaseException) -> str:
    return f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")


def _get_safe_message(error: Any) -> str:
    """Return the part of the message of `error` that cannot contain data, which may be empty."""
    if _get_type_name(error) in SAFE_EXCEPTION_TYPES:
        return " ".join(str(error).split())
    if isinstance(error, OSError):
        return error.strerror or ""
    if sqlstate := getattr(error, "sqlstate", None):
        message = error.diag.message_primary if sqlstate.startswith(SAFE_SQLSTATES) else None
        return f"{message or type(error).__name__} (SQLSTATE {sqlstate})"
    if error_name := getattr(error, "sqlite_errorname", None):
        # SQLite quotes everything except table and column names.
        return f"{QUOTED_SUFFIX.sub('...', str(error))} ({error_name})"
    return ""


def _list_causes(error: BaseException) -> list[BaseException]:
    """Return `error`, followed by its chain of causes and contexts."""
    chain: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in chain:
        chain.append(cause)
        cause = cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)
    return chain


def _format_traceback(error: BaseException) -> Iterator[str]:
    for cause in reversed(_list_causes(error)):
        yield "Traceback (most recent call last):\n"
        yield from traceback.format_tb(cause.__traceback__)
        yield f"{describe_error(cause)}\n"
