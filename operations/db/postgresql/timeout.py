"""A client-side timeout for SQL statements.

A frozen server cannot apply its own `statement_timeout`, and no TCP timeout fires, because its
kernel still acknowledges every packet.
"""

import time
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import psycopg

CANCEL_TIMEOUT_SECONDS = 1.0

statement_timeout_seconds: ContextVar[float | None] = ContextVar("statement_timeout", default=None)
"""The timeout for each statement. `None`, as in tasks and commands, disables it."""


def install_statement_timeout(connection: psycopg.Connection[Any]) -> None:
    """Make `connection` cancel its statement and close after `statement_timeout_seconds`."""
    wait = connection.wait

    def wait_with_timeout(*args: Any, **kwargs: Any) -> Any:
        if (timeout := statement_timeout_seconds.get()) is None:
            return wait(*args, **kwargs)
        deadline = time.monotonic() + timeout
        kwargs["timeout"] = timeout
        try:
            return wait(*args, **kwargs)
        except Exception:
            # The class of psycopg's timeout error is private.
            if time.monotonic() < deadline:
                raise
            # A backend that waits for a lock does not read its socket, so closing alone would
            # leak the connection. A frozen server does not answer the cancel request either.
            with suppress(psycopg.OperationalError):
                connection.cancel_safe(timeout=CANCEL_TIMEOUT_SECONDS)
            connection.close()
            raise psycopg.OperationalError(f"statement timed out after {timeout:g} s") from None

    connection.wait = wait_with_timeout  # type: ignore[method-assign]
