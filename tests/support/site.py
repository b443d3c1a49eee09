"""Real server, worker and beat processes on a private database. The benchmarks use them too."""

import http.client
import json
import os
import secrets
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import orjson
import psycopg

ROOT = Path(__file__).resolve().parents[2]


def wait_until(condition, seconds=60):
    """Return the first truthy value of `condition()`, polling for at most `seconds`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Timed out after {seconds} s waiting for {condition}"
        time.sleep(0.1)
    return result


class Site(ExitStack):
    """A temporary site: embedded, or on the PostgreSQL and Redis that the environment names."""

    def __init__(self, **variables):
        super().__init__()
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.data = self.directory / "data"
        self.environment = {
            **{name: value for name, value in os.environ.items() if "INNKLING" not in name},
            "DJANGO_SETTINGS_MODULE": "config.settings",
            "INNKLING_DATA_DIR": str(self.data),
            # The temporary files of a killed server are deleted with this directory.
            "TMPDIR": str(self.directory),
            "INNKLING_THROTTLE": "off",
            **variables,
        }
        if url := self.environment.get("DATABASE_URL"):
            name = f"innkling_live_{secrets.token_hex(4)}"
            execute_admin_sql(url, f"CREATE DATABASE {name}")
            self.callback(execute_admin_sql, url, f"DROP DATABASE {name} WITH (FORCE)")
            self.environment["DATABASE_URL"] = urlsplit(url)._replace(path=f"/{name}").geturl()

    def run(self, *arguments):
        """Run a management command, assert that it succeeds, and return its standard output."""
        command = [sys.executable, "manage.py", *map(str, arguments)]
        process = subprocess.run(
            command, cwd=ROOT, env=self.environment, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        return process.stdout

    def evaluate(self, expression):
        """Return the JSON value of a Python expression, evaluated in a Django shell process."""
        code = f"import json; print(json.dumps({expression}))"
        return json.loads(self.run("shell", "-c", code).splitlines()[-1])

    def execute_sql(self, statement):
        """Execute `statement` and return its rows. It is far faster than a shell process."""
        if url := self.environment.get("DATABASE_URL"):
            connection = psycopg.connect(url, autocommit=True)
        else:
            path = self.data / "innkling.sqlite3"
            connection = sqlite3.connect(path, timeout=60, isolation_level=None)
        with closing(connection):
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def read_logs(self):
        return "".join(log.read_text() for log in self.directory.glob("*.log"))

    def start(self, *arguments):
        """Start Python with `arguments`, and return the process and the path of its log."""
        log = self.directory / f"{secrets.token_hex(4)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                cwd=ROOT,
                env=self.environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.callback(kill_process_group, process)
        return process, log

    def serve(self, command="serve", *options):
        self.server, self.log = self.start("manage.py", command, "--port", 0, *options)
        self.url = wait_for_url(self.server, self.log)
        return self

    def celery(self, *arguments):
        return self.start("-m", "celery", "-A", "config", *arguments, "--loglevel", "info")

    def client(self):
        client = HttpClient(self.url)
        self.callback(client.connection.close)
        return client


def wait_for_url(server, log):
    """Wait until `server` has logged its URL, and return the URL."""
    wait_until(lambda: "http://" in log.read_text() or server.poll() is not None, seconds=180)
    assert server.poll() is None, log.read_text()
    return next(word for word in log.read_text().split() if word.startswith("http://"))


def get_child_pids(process):
    """Return the ids of the direct children of `process`."""
    output = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True).stdout
    return list(map(int, output.split()))


def kill_process_group(process):
    """Send SIGKILL to the process group of `process`, and wait for it."""
    if process.returncode is not None:
        return  # Its process id may have been reused.
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def execute_admin_sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement)


class HttpClient:
    """An HTTP client of the API, with one persistent connection and minimal overhead."""

    def __init__(self, url):
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
        self.headers = {"Content-Type": "application/json"}
        self.last_used = 0

    def exchange(self, method, url, payload=None, headers=None):
        """Send a request, and return the response and its body."""
        # The server may have closed an idle connection, or restarted.
        if time.monotonic() - self.last_used > 1:
            self.connection.close()
        self.connection.request(method, url, payload, headers or {})
        response = self.connection.getresponse()
        text = response.read()
        self.last_used = time.monotonic()
        return response, text

    def fetch(self, *request):
        """Send a request, assert a 2xx status, and return the response's text."""
        response, text = self.exchange(*request)
        assert response.status < 300, (response.status, text)
        return text.decode()

    def call(self, method, path, body=None):
        """Send `body` as JSON to an API endpoint, and return the decoded response."""
        payload = None if body is None else orjson.dumps(body)
        text = self.fetch(method, f"/api/v1/{path}", payload, self.headers)
        return orjson.loads(text) if text else None

    def create_visitor(self):
        self.headers["Authorization"] = f"Bearer {self.call('POST', 'visitors/')['token']}"
        return self

    def get_slate(self, destination="paris"):
        return self.call("POST", "slates/", {"destination": destination})

    def click(self, slate, index):
        hotel = slate["items"][index]["hotel"]["id"]
        return self.call("POST", "events/", {"type": "click", "slate": slate["id"], "hotel": hotel})
