import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import OperationalError
from django.db.utils import ConnectionHandler

from config import environment
from operations.db.sqlite.base import DatabaseWrapper


@pytest.fixture
def connect(tmp_path, monkeypatch, django_db_blocker):
    monkeypatch.delenv("DATABASE_URL", raising=False)
    monkeypatch.setattr(DatabaseWrapper, "uses_write_queue", True)
    settings = environment.build_database_settings(tmp_path)

    def open_connection(timeout):
        overridden_settings = settings | {"OPTIONS": settings["OPTIONS"] | {"timeout": timeout}}
        return closing(ConnectionHandler({"default": overridden_settings})["default"])

    with django_db_blocker.unblock():
        yield open_connection


def begin_transaction(connection):
    """Begin a transaction as `atomic` does."""
    connection.set_autocommit(False, force_begin_transaction_with_broken_autocommit=True)


def test_write_lock_is_granted_in_arrival_order(connect):
    order = []

    def acquire_write_lock(name):
        with connect(60) as connection:
            begin_transaction(connection)
            order.append(name)
            connection.commit()

    with ThreadPoolExecutor() as executor, connect(60) as lock_holder:
        begin_transaction(lock_holder)
        executor.submit(acquire_write_lock, "early")
        time.sleep(0.8)  # By now SQLite retries only ten times a second.
        executor.submit(acquire_write_lock, "late")
        lock_holder.commit()
    assert order == ["early", "late"]


def test_queue_time_counts_towards_the_busy_timeout(connect):
    def acquire_write_lock():
        with connect(0.1) as connection:
            connection.ensure_connection()
            connection.connection.set_trace_callback((statements := []).append)
            with pytest.raises(OperationalError, match="locked"):
                begin_transaction(connection)
            assert connection.connection.execute("PRAGMA busy_timeout").fetchone() == (100,)
            return "PRAGMA busy_timeout = 0" in statements

    with connect(60) as lock_holder, ThreadPoolExecutor(8) as executor:
        begin_transaction(lock_holder)
        writers = [executor.submit(acquire_write_lock) for _ in range(8)]
        assert sum(writer.result() for writer in writers)
