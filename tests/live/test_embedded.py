"""Fault tests of one real server with two workers on SQLite."""

import os
import resource
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.clients import (
    HttpBrowser,
    RetryingVisitor,
    click_concurrently,
    expire_update_leases,
    import_generated_hotels,
    make_job_due,
    send_request,
)
from tests.support.site import Site, get_child_pids, kill_process_group, wait_until

pytestmark = [pytest.mark.embedded, pytest.mark.xdist_group("embedded")]
METRICS_TOKEN = "a-token-for-the-scraper"


@pytest.fixture(scope="module")
def site():
    settings = {
        "DJANGO_SETTINGS_MODULE": "tests.support.live_settings",
        "INNKLING_METRICS_TOKEN": METRICS_TOKEN,
    }
    with Site(DATABASE_URL="", REDIS_URL="", INNKLING_HTTPS_PROXY="on", **settings) as site:
        import_generated_hotels(site)
        yield site.serve("serve", "--workers", 2)


def get_metric(site, name, **labels):
    text = send_request(
        site.url, "GET", "/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"}
    ).text
    samples = [
        sample for family in text_string_to_metric_families(text) for sample in family.samples
    ]
    return sum(
        sample.value
        for sample in samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )


def test_rapid_clicks_are_debounced_into_one_update(site):
    RetryingVisitor(site).assert_clicks_are_debounced()


def test_metrics_aggregate_workers_and_survive_restarts(site):
    selector = {"name": "innkling_requests_total", "route": "/healthz", "status": "200"}
    previous_value = get_metric(site, **selector)
    for _ in range(2):
        for _ in range(5):
            assert send_request(site.url, "GET", "/healthz").status == 200
        wait_until(lambda: len(get_child_pids(site.server)) == 2)
        old_pids = get_child_pids(site.server)
        for worker in old_pids:
            os.kill(worker, signal.SIGKILL)
        wait_until(lambda: set(old_pids).isdisjoint(get_child_pids(site.server)))  # noqa: B023
    assert get_metric(site, **selector) == previous_value + 10
    assert send_request(site.url, "GET", "/metrics").status == 401


def test_update_is_retried_after_its_web_worker_is_killed(site):
    blocked_visitor, other_visitors = (
        RetryingVisitor(site),
        [RetryingVisitor(site) for _ in range(3)],
    )
    with click_concurrently(*other_visitors):
        os.kill(blocked_visitor.block_update(), signal.SIGKILL)
    expire_update_leases(site)
    for visitor in blocked_visitor, *other_visitors:
        visitor.check()
    assert blocked_visitor.count_updates() > 1


def test_acknowledged_events_survive_a_server_crash(site):
    idle_visitor, other_visitors = RetryingVisitor(site), [RetryingVisitor(site) for _ in range(3)]
    with click_concurrently(*other_visitors):
        idle_visitor.click()
        kill_process_group(site.server)
        site.serve("serve", "--workers", 2)
        for visitor in idle_visitor, *other_visitors:
            visitor.url = site.url
    expire_update_leases(site)
    for visitor in idle_visitor, *other_visitors:
        visitor.check()
    assert site.execute_sql("PRAGMA integrity_check") == [("ok",)]


def test_corrupt_posterior_falls_back_is_reported_and_is_rebuilt(site):
    returning_visitor, absent_visitor, staff = (
        RetryingVisitor(site),
        RetryingVisitor(site),
        HttpBrowser(site.url).sign_up("staff"),
    )
    site.execute_sql("UPDATE users_user SET is_staff = true, is_superuser = true")
    for visitor in returning_visitor, absent_visitor:
        visitor.click()
    for visitor in returning_visitor, absent_visitor:
        wait_until(visitor.is_up_to_date)
        site.execute_sql(
            f"UPDATE recommender_posterior SET draws = x'00' WHERE visitor_id = {visitor.id}"
        )

    slate = returning_visitor.get_slate()
    assert (len(slate["items"]), slate["fallback"]["cause"]) == (7, "failure")
    assert "ValueError in arrays.from_bytes" in staff.open("/admin/recommender/failure/").text
    assert get_metric(site, "innkling_recent_fallbacks", cause="failure") == 1

    site.run("rebuild")
    for visitor in returning_visitor, absent_visitor:
        visitor.check()
        assert visitor.get_slate()["fallback"] is None


def test_sampler_error_falls_back_is_reported_and_is_retried(site):
    visitor = RetryingVisitor(site)
    first = visitor.get_slate()
    (site.data / "fail-sampling").touch()
    try:
        visitor.click(first)
        slate = visitor.get_slate()
        wait_until(lambda: get_metric(site, "innkling_failures_today", stage="update"))
    finally:
        (site.data / "fail-sampling").unlink()
    assert (len(slate["items"]), slate["fallback"]["cause"]) == (7, "failure")
    expire_update_leases(site)
    visitor.check()
    assert visitor.get_slate()["fallback"] is None


def test_log_names_a_missing_table_without_personal_data(site):
    visitor = RetryingVisitor(site)
    browser = HttpBrowser(site.url, personalise=visitor.token).sign_up("zelda-private")
    client_headers = {"X-Forwarded-For": "203.0.113.77", "User-Agent": "private-agent"}
    assert browser.open("/", headers={"Host": "private-host.invalid"}).status == 400
    assert browser.open("/", headers={"private header": "x"}).status == 400
    site.execute_sql("ALTER TABLE recommender_event RENAME TO mislaid")
    try:
        assert (
            browser.open("/privacy/download/?private-query", headers=client_headers).status == 500
        )
    finally:
        site.execute_sql("ALTER TABLE mislaid RENAME TO recommender_event")
    log = site.read_logs()
    assert "500 for /privacy/download/" in log
    assert "no such table: recommender_event" in log
    secrets = visitor.token, browser.cookies["sessionid"], METRICS_TOKEN, "203.0.113.77", "private"
    assert [secret for secret in secrets if secret in log] == []


def test_a_head_request_adds_nothing_to_the_log(site):
    for _ in range(3):
        assert send_request(site.url, "HEAD", "/healthz").status == 200
    assert send_request(site.url, "GET", "/healthz").status == 200
    assert "HEAD" not in site.read_logs()


@pytest.mark.slow
def test_periodic_job_runs_in_a_subprocess(site):
    success_query = "SELECT succeeded_at FROM recommender_job WHERE name = 'sweep'"
    previous_value = wait_until(lambda: site.execute_sql(success_query))
    make_job_due(site, "sweep")
    pgrep_command = ["pgrep", "--session", str(site.server.pid), "--full", "run_job sweep"]
    wait_until(lambda: subprocess.run(pgrep_command, capture_output=True).stdout)
    wait_until(lambda: site.execute_sql(success_query) != previous_value)


def test_idle_connection_outlasts_gunicorns_default_keep_alive(site):
    connection = site.client().connection
    for idle_seconds in 0, 4:
        time.sleep(idle_seconds)
        connection.request("GET", "/healthz")
        assert connection.getresponse().read() == b"ok\n"


def test_keep_alive_is_configurable():
    with Site(DATABASE_URL="", REDIS_URL="", INNKLING_KEEP_ALIVE_SECONDS="0") as site:
        response, _ = site.serve("serve", "--workers", 1).client().exchange("GET", "/healthz")
        assert response.headers["Connection"] == "close"


def test_health_check_does_not_wait_for_the_write_lock(site):
    with closing(sqlite3.connect(site.data / "innkling.sqlite3", timeout=60)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert send_request(site.url, "GET", "/healthz").status == 200


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="prlimit needs Linux")
def test_health_check_fails_while_writes_fail():
    with Site(DATABASE_URL="", REDIS_URL="") as site:
        client = site.serve("serve", "--workers", 1).client()
        client.fetch("GET", "/healthz")
        (worker,) = get_child_pids(site.server)
        _, hard_limit = limits = resource.prlimit(worker, resource.RLIMIT_FSIZE)

        # The kernel rejects each write beyond this file offset, as a full disk would.
        resource.prlimit(worker, resource.RLIMIT_FSIZE, (0, hard_limit))
        response = send_request(site.url, "GET", "/healthz")
        assert (response.status, response.text) == (503, "The database cannot be written to.\n")
        resource.prlimit(worker, resource.RLIMIT_FSIZE, limits)
        assert send_request(site.url, "GET", "/healthz").status == 200

        # A visitor's failed write counts even after the probe has begun to succeed.
        resource.prlimit(worker, resource.RLIMIT_FSIZE, (0, hard_limit))
        assert send_request(site.url, "POST", "/api/v1/visitors/").status == 503
        resource.prlimit(worker, resource.RLIMIT_FSIZE, limits)
        assert send_request(site.url, "GET", "/healthz").status == 503
