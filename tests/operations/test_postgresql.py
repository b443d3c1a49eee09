from contextlib import closing

import psycopg
import pytest
from django.db import DatabaseError, OperationalError, close_old_connections, connection

from operations import storage_errors
from operations.db.postgresql import base
from operations.db.postgresql.timeout import statement_timeout_seconds
from recommender.db import queries
from tests.support.site import wait_until

pytestmark = [pytest.mark.celery, pytest.mark.django_db(transaction=True)]


def execute(sql, database=connection):
    with database.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchall() if cursor.description else []


def count_blocked_statements():
    blocked_locks = "pg_locks WHERE NOT granted AND relation = 'hotels_destination'::regclass"
    return execute(f"SELECT count(*) FROM {blocked_locks}")[0][0]


@pytest.fixture
def table_lock():
    with closing(connection.copy()) as lock_holder:
        execute("BEGIN; LOCK hotels_destination", lock_holder)
        yield


def test_connection_without_its_prepared_statements_is_replaced():
    queries.load_catalogue_state("hotels")
    # Through libpq, because psycopg would otherwise clear its own list of them.
    connection.connection.pgconn.exec_(b"DEALLOCATE ALL")
    with pytest.raises(DatabaseError, match="prepared statement"):
        queries.load_catalogue_state("hotels")
    close_old_connections()
    assert queries.load_catalogue_state("nothing").items_version == 0


def test_timeout_cancels_statement_when_server_rejects_check_interval(table_lock, monkeypatch):
    # An out-of-range value raises the same SQLSTATE as an unsupported platform.
    monkeypatch.setattr(base, "CLIENT_CHECK_INTERVAL_MS", -1)
    with closing(connection.copy()) as database:
        assert execute("SHOW client_connection_check_interval", database) == [("0",)]
        with statement_timeout_seconds.set(0.3), pytest.raises(OperationalError, match="timed out"):
            execute("SELECT 1 FROM hotels_destination", database)
    wait_until(lambda: count_blocked_statements() == 0, 10)


def test_server_aborts_statement_of_disconnected_client(table_lock):
    with closing(connection.copy()) as database:
        database.ensure_connection()
        database.connection.pgconn.send_query(b"SELECT 1 FROM hotels_destination")
        wait_until(count_blocked_statements)
    wait_until(lambda: count_blocked_statements() == 0, 10)


def test_read_only_server_fails_health_check_and_writes(client):
    execute("SET default_transaction_read_only = on")
    try:
        assert client.get("/healthz").status_code == 503
        assert client.post("/api/v1/visitors/").status_code == 503
    finally:
        connection.close()
    assert client.get("/healthz").status_code == 200


@pytest.mark.parametrize(
    ("error", "expected_status"),
    [(psycopg.errors.DiskFull, 503), (psycopg.errors.DeadlockDetected, 200)],
)
def test_only_storage_errors_fail_later_health_checks(client, monkeypatch, error, expected_status):
    def raise_error(execute_sql, sql, params, many, context):
        return execute_sql(
            f"DO $$ BEGIN RAISE SQLSTATE '{error.sqlstate}'; END $$", None, many, context
        )

    monkeypatch.setattr(storage_errors, "_unhealthy_until", [0.0])
    with connection.execute_wrapper(raise_error):
        assert client.post("/api/v1/visitors/").status_code == 503
    assert client.get("/healthz").status_code == expected_status
