"""Private PostgreSQL and Redis servers, which a test may stop, suspend and restart."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psycopg
import pytest
import redis

from tests.support.site import kill_process_group, wait_until


def find_executable(name):
    debian_directories = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    if not (
        path := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *debian_directories]))
    ):
        pytest.skip(f"there is no {name} on the PATH")
    return path


class Service(ExitStack):
    """A server process with a temporary directory and a reserved loopback port."""

    user = None

    def __init__(self):
        super().__init__()
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
        # A bound socket that does not listen reserves the port while the server is stopped.
        port_reservation = self.enter_context(socket.socket())
        port_reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        port_reservation.bind(("127.0.0.1", 0))
        self.port = port_reservation.getsockname()[1]

    def start(self):
        with (self.directory / "log").open("a") as log:
            self.process = subprocess.Popen(
                list(map(str, self.command)),
                cwd=self.directory,
                user=self.user,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.callback(self.clean_up, self.process)
        wait_until(lambda: self.process.poll() is not None or self.is_ready())
        assert self.process.poll() is None, (self.directory / "log").read_text()
        return self

    def stop(self, signal_number):
        self.process.send_signal(signal_number)
        self.process.wait()

    clean_up = staticmethod(kill_process_group)


class PostgreSQL(Service):
    FAST_SHUTDOWN, IMMEDIATE_SHUTDOWN = signal.SIGINT, signal.SIGQUIT
    # It refuses to run as root.
    user = "postgres" if os.getuid() == 0 else None

    def __init__(self):
        initdb = find_executable("initdb")
        super().__init__()
        if self.user:
            shutil.chown(self.directory, self.user)
        options = "-Ddata", "-Uinnkling", "-Atrust", "-EUTF8", "--locale=C", "--no-sync"
        subprocess.run(
            [initdb, *options], cwd=self.directory, user=self.user, check=True, capture_output=True
        )
        self.url = f"postgres://innkling@127.0.0.1:{self.port}/postgres"
        listen_options = "-h", "127.0.0.1", "-p", self.port, "-k", self.directory
        # With no fsync, only a crash of the machine could lose a commit.
        self.command = find_executable("postgres"), "-D", "data", "-F", *listen_options

    def is_ready(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True

    def clean_up(self, process):
        """Stop the server with SIGQUIT, because SIGKILL would leak its shared memory."""
        process.send_signal(self.IMMEDIATE_SHUTDOWN)
        process.wait()


class Redis(Service):
    def __init__(self, name, *options):
        executable = find_executable(name)
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.command = executable, *options, "--bind", "127.0.0.1", "--port", self.port

    def call(self, *arguments):
        with redis.Redis.from_url(self.url, retry=None) as client:
            return client.execute_command(*arguments)

    def is_ready(self):
        with suppress(redis.ConnectionError):
            return self.call("PING")
