"""Django's PostgreSQL back end, extended for persistent connections.

They prepare statements, have a statement timeout, and are replaced after a server restart.
"""

import select
from contextlib import suppress
from typing import Any

import psycopg
from django.db import OperationalError
from django.db.backends.postgresql import base
from django.db.backends.utils import CursorWrapper
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.pq import Format

from operations.db.postgresql.timeout import install_statement_timeout

CLIENT_CHECK_INTERVAL_MS = 1000


class JsonTextLoader(Loader):
    """Loads binary `jsonb` as text, which Django's fields decode themselves."""

    format = Format.BINARY

    def load(self, data: Buffer) -> str:
        return bytes(data[1:]).decode()  # The first byte is the format's version.


class DatabaseWrapper(base.DatabaseWrapper):
    """A persistent PostgreSQL connection."""

    def get_connection_params(self) -> dict[str, Any]:
        params: dict[str, Any] = super().get_connection_params()
        params["context"].register_loader("jsonb", JsonTextLoader)
        # The ORM's cursors bind on the client, so this affects only server-side binding cursors.
        return params | {"prepare_threshold": 0}

    def init_connection_state(self) -> None:
        """Install the timeout, and have the server abort the statements of a killed client.

        The interval is no start-up option, which poolers reject. Servers on platforms that cannot
        detect a closed socket, such as Windows, reject its value.
        """
        install_statement_timeout(self.connection)
        super().init_connection_state()
        with self.wrap_database_errors, suppress(psycopg.errors.InvalidParameterValue):
            self.connection.execute(
                f"SET client_connection_check_interval = {CLIENT_CHECK_INTERVAL_MS}", prepare=False
            )

    def create_prepared_cursor(self) -> CursorWrapper:
        """Return a cursor that prepares its statements.

        Planning the few statements that every request runs takes longer than executing them.
        """
        if self.queries_logged or self.timezone is None:
            # The query log cannot show a prepared statement, whose datetimes are always aware.
            return self.cursor()
        self.ensure_connection()
        with self.wrap_database_errors:
            cursor: Any = psycopg.Cursor(self.connection)
        cursor.format = Format.BINARY
        return self.make_cursor(cursor)

    def check_writable(self) -> None:
        """Raise `OperationalError` on a read-only server, as managed ones become when full."""
        with self.cursor() as cursor:
            cursor.execute("SHOW transaction_read_only")
            if cursor.fetchone() == ("on",):
                raise OperationalError("The server is read-only.")

    def close_if_unusable_or_obsolete(self) -> None:
        """Close a broken connection, without the round trip of Django's health check."""
        is_idle = self.connection is not None and not self.in_atomic_block
        # A lost or outdated prepared statement would otherwise fail on every later request.
        if is_idle and (self.errors_occurred or self._is_closed_by_server()):
            self.close()
        super().close_if_unusable_or_obsolete()

    def _is_closed_by_server(self) -> bool:
        """Return whether the idle socket is readable, which signals a disconnection."""
        if self.connection.closed:
            return True
        poller = select.poll()
        poller.register(self.connection.fileno(), select.POLLIN)
        return bool(poller.poll(0))
