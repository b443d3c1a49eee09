"""HTTP clients for live tests: a browser, and an API visitor that retries through faults."""

import csv
import hashlib
import http.client
import json
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.cookies import SimpleCookie
from itertools import cycle
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from hotels.demo import generate_hotel_rows
from tests.support.site import HttpClient, wait_until

PAST_TIMESTAMP = "'2000-01-01 00:00:00'"
HTTPS = {"X-Forwarded-Proto": "https"}


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self):
        return json.loads(self.text)


def send_request(url, method, path, body=None, headers=None):
    """Send a request on a new connection, as a TLS-terminating proxy would forward it."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    try:
        connection.request(method, path, body, HTTPS | (headers or {}))
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read().decode())
    finally:
        connection.close()


def import_generated_hotels(site, size=100):
    """Import `size` generated hotels into Paris."""
    rows = [
        {**row, "amenities": "|".join(row["amenities"])} for row in generate_hotel_rows(1, size)
    ]
    with (path := site.directory / "generated.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    site.run("import_hotels", path, "--destination", "Paris")


class RetryingVisitor:
    """An API visitor that records acknowledged event ids. Set `url` to change servers."""

    def __init__(self, site, url=None):
        self.site, self.url, self.headers = site, url or site.url, {}
        self.acknowledged, self.statuses = [], set()
        self.token = self.call("POST", "visitors/").json()["token"]
        self.headers = {"Authorization": f"Bearer {self.token}"}
        token_hash = hashlib.sha256(self.token.encode()).hexdigest()
        [(self.id,)] = site.execute_sql(
            f"SELECT id FROM recommender_visitor WHERE token_hash = '{token_hash}'"
        )

    def call(self, method, path, body=None, url=None):
        headers = self.headers | {"Content-Type": "application/json"}
        response = send_request(
            url or self.url, method, f"/api/v1/{path}", body and json.dumps(body), headers
        )
        self.statuses.add(response.status)
        return response

    def request_with_retries(self, method, path, body=None):
        """Repeat a request after connection errors and 503s, as docs/api.md recommends."""

        def try_request():
            try:
                response = self.call(method, path, body)
            except OSError, http.client.HTTPException:
                return None
            return response.status != 503 and response

        response = wait_until(try_request)
        assert response.status < 300, response.text
        return response.text and response.json()

    def get_slate(self):
        return self.request_with_retries("POST", "slates/", {"destination": "paris"})

    def click(self, slate=None, index=0):
        event = build_click_event(slate or self.get_slate(), index)
        self.acknowledged.append(self.request_with_retries("POST", "events/", event)["id"])

    def is_up_to_date(self):
        """Return whether a full update has processed the visitor's latest revision."""
        return self.site.execute_sql(f"""
            SELECT 1 FROM recommender_visitor v JOIN recommender_posterior p ON visitor_id = v.id
            WHERE v.id = {self.id} AND processed_revision = v.revision
                AND p.revision = v.revision AND sampling_mode = 2
        """)

    def count_updates(self):
        """Return the number of posterior updates that have started for this visitor."""
        log_path = self.site.data / "updates"
        return log_path.read_text().split().count(str(self.id)) if log_path.exists() else 0

    def assert_clicks_are_debounced(self, *urls):
        """Assert that seven rapid clicks are debounced into one update.

        Each pause of over a second, which CPU contention can cause, permits one more.
        """
        slate, timestamps = self.get_slate(), []
        for index, url in zip(range(7), cycle(urls or [self.url])):
            self.url = url
            timestamps.append(time.monotonic())
            self.click(slate, index)
            time.sleep(0.1)
        timestamps.append(time.monotonic())
        wait_until(self.is_up_to_date)
        self.check()
        pause_count = sum(
            end - start > 1 for start, end in zip(timestamps, timestamps[2:], strict=False)
        )
        assert 1 <= self.count_updates() <= 1 + pause_count

    def block_update(self):
        """Click, and return the id of the process that then blocks inside the update."""
        (self.site.data / f"hold-{self.id}").touch()
        self.click()
        (marker_path,) = wait_until(lambda: list(self.site.data.glob(f"held-{self.id}-*")))
        return int(marker_path.name.rpartition("-")[2])

    def check(self):
        """Assert that each acknowledged event is stored exactly once, and wait for the update."""
        stored_ids = [
            event["id"] for event in self.request_with_retries("GET", "me/export/")["events"]
        ]
        assert sorted(stored_ids) == sorted(self.acknowledged) != []
        revision = self.site.execute_sql(
            f"SELECT revision FROM recommender_visitor WHERE id = {self.id}"
        )
        assert revision == [(len(stored_ids),)]
        wait_until(lambda: self.is_up_to_date() or make_job_due(self.site, "catch_up"))


def make_job_due(site, job):
    """Make a periodic job due now."""
    site.execute_sql(f"UPDATE recommender_job SET due_at = {PAST_TIMESTAMP} WHERE name = '{job}'")


def expire_update_leases(site):
    """Expire every update lease, as happens 30 seconds after an update has crashed."""
    site.execute_sql(f"UPDATE recommender_updatelease SET expires_at = {PAST_TIMESTAMP}")


def build_click_event(slate, index):
    """Return the body of a click event for the hotel at `index` in `slate`."""
    hotel = slate["items"][index]["hotel"]["id"]
    return {"id": str(uuid.uuid4()), "type": "click", "slate": slate["id"], "hotel": hotel}


@contextmanager
def click_concurrently(*visitors, pause=0.02):
    """Make each visitor click before, during and after the block."""
    stop_event = threading.Event()

    def click_until_stopped(visitor):
        while not stop_event.is_set():
            visitor.click()
            stop_event.wait(pause)

    def wait_for_clicks():
        for visitor, future in zip(visitors, futures, strict=True):
            target_count = len(visitor.acknowledged) + 2
            wait_until(lambda: future.done() or len(visitor.acknowledged) >= target_count)  # noqa: B023

    with ThreadPoolExecutor(len(visitors)) as executor:
        futures = [executor.submit(click_until_stopped, visitor) for visitor in visitors]
        try:
            wait_for_clicks()
            yield
            wait_for_clicks()
        finally:
            stop_event.set()
    for future in futures:
        future.result()


class HttpBrowser(HttpClient):
    """A site client that stores cookies and follows no redirect."""

    def __init__(self, url, **cookies):
        super().__init__(url)
        self.url, self.cookies = url, {"csrftoken": "t" * 32, **cookies}

    def open(self, path, form=None, headers=None):
        """Return the response to a GET, or to a POST of `form`, as sent through a TLS proxy."""
        origin = {"Origin": f"https://{urlsplit(self.url).netloc}"}
        response = send_request(
            self.url, *self._build_request(path, form, origin | (headers or {}))
        )
        self._store_cookies(response.headers)
        return response

    def get(self, path):
        """Return the text of a page, over the persistent connection."""
        return self._fetch_page(path, None)

    def post(self, path, form=None):
        """Submit `form` over the persistent connection, and return the response's text."""
        return self._fetch_page(path, form or {})

    def consent(self):
        self.post("/privacy/agree/")
        return self

    def sign_up(self, name, password="a long password"):
        form = {"username": name, "password1": password, "password2": password}
        assert self.open("/accounts/signup/", form).status == 302
        return self

    def sign_in(self, name, password="a long password", headers=None):
        return self.open("/accounts/login/", {"login": name, "password": password}, headers)

    def _fetch_page(self, path, form):
        response, body = self.exchange(*self._build_request(path, form, {}))
        assert response.status < 400, (path, response.status)
        self._store_cookies(response.headers)
        return body.decode()

    def _build_request(self, path, form, extra_headers):
        """Return the method, path, body and headers of a request."""
        headers = {
            "Cookie": "; ".join(f"{name}={value}" for name, value in self.cookies.items() if value),
            "Content-Type": "application/x-www-form-urlencoded",
            "X-CSRFToken": self.cookies["csrftoken"],
        }
        method, body = ("GET", None) if form is None else ("POST", urlencode(form).encode())
        return method, path, body, headers | extra_headers

    def _store_cookies(self, headers):
        for header in headers.get_all("Set-Cookie", ()):
            self.cookies |= {name: morsel.value for name, morsel in SimpleCookie(header).items()}
