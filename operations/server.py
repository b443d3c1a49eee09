"""The Gunicorn application that `serve` runs, and its startup lock."""

import ctypes
import fcntl
import gc
import os
import platform
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.servers.basehttp import get_internal_wsgi_application
from django.db import connection, connections
from gunicorn.app.base import BaseApplication
from prometheus_client import values

from recommender.host import start_background_threads

STARTUP_LOCK_ID = int.from_bytes(b"innkling")
M_ARENA_MAX = -8
"""The `mallopt` parameter that limits glibc's number of heaps."""


@contextmanager
def hold_startup_lock() -> Iterator[None]:
    """Serialise server startup, so that two servers do not apply the same migration."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [STARTUP_LOCK_ID])
        try:
            yield
        finally:
            connection.close()
    else:
        with (settings.DATA_DIR / "starting.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


class GunicornApplication(BaseApplication):  # type: ignore[misc]  # Gunicorn ships no types.
    """Serves the site on a socket that is already listening."""

    def __init__(self, listener: socket.socket, worker_count: int) -> None:
        self.options: dict[str, Any] = {
            "bind": f"fd://{listener.detach()}",
            "workers": worker_count,
            "worker_class": "gthread",
            "threads": 4,
            "keepalive": settings.KEEP_ALIVE_SECONDS,
            # Idle connections must leave descriptors free under the common limit of 1,024.
            "worker_connections": 900,
            "preload_app": True,
            "graceful_timeout": 5,
            "control_socket_disable": True,
            "loglevel": "warning",
            # Resume the work that a crash interrupted, without waiting for a request.
            "post_worker_init": lambda worker: start_background_threads(),
        }
        if settings.METRICS_TOKEN:
            metrics_directory = tempfile.mkdtemp(prefix="innkling-metrics-")
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics_directory
            # The library selects this class on import, which Django's checks already triggered.
            values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]
            self.options["on_exit"] = lambda server: shutil.rmtree(
                metrics_directory, ignore_errors=True
            )
        if platform.libc_ver()[0] == "glibc":
            # Threads cannot reuse memory in each other's arenas, which wastes 45 MB per worker.
            ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
        # A thread that holds a database lock must not wait the default 5 ms for the GIL.
        sys.setswitchinterval(0.0005)
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        application = get_internal_wsgi_application()
        # Forked workers must not share a connection.
        connections.close_all()
        # A full garbage collection would otherwise traverse every module, and delay requests.
        gc.freeze()
        return application
