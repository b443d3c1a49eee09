"""Two web servers, two workers and beat, on a PostgreSQL and a Redis of their own.

They run the commands of compose.yaml, with the settings of docs/operations.md.
"""

import json
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from statistics import median

import psycopg
import pytest
import yaml

from tests.support.clients import (
    HttpBrowser,
    RetryingVisitor,
    build_click_event,
    click_concurrently,
    expire_update_leases,
    import_generated_hotels,
    make_job_due,
    send_request,
)
from tests.support.services import PostgreSQL, Redis
from tests.support.site import (
    ROOT,
    Site,
    get_child_pids,
    kill_process_group,
    wait_for_url,
    wait_until,
)

pytestmark = [pytest.mark.celery, pytest.mark.xdist_group("cluster")]
ENQUEUE_DELAY_SECONDS = 1.4
"""The delay after a click within which a server has tried to enqueue its update."""
COMPOSE = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]


def start_service(site, service, *options):
    python, *arguments = COMPOSE[service]["command"]
    assert python == "python"
    return site.start(*arguments, *options)


@pytest.fixture(scope="module")
def site():
    documented_text = (ROOT / "docs/operations.md").read_text().partition("\nEND\n")[0]
    settings = dict(re.findall(r"^(INNKLING_\w+)=(.*)$", documented_text, re.MULTILINE))
    settings |= {name: os.urandom(32).hex() for name in settings if "$(" in settings[name]}
    with PostgreSQL() as postgres, Redis(*COMPOSE["redis"]["command"]) as redis:
        settings |= {"DATABASE_URL": postgres.start().url, "REDIS_URL": redis.start().url}
        test_settings = {
            "DJANGO_SETTINGS_MODULE": "tests.support.live_settings",
            "INNKLING_THROTTLE": "on",
        }
        with Site(**settings, **test_settings) as site:
            site.postgres, site.redis = postgres, redis
            # Both start on an empty database, and must not both migrate it.
            loopback = "--host", "127.0.0.1", "--port", 0, "--workers", 1
            servers = [start_service(site, "web", *loopback) for _ in range(2)]
            site.workers = [start_service(site, "worker", "-n", name)[0] for name in "ab"]
            site.beat, _ = start_service(site, "beat")
            site.urls = [wait_for_url(*server) for server in servers]
            site.url, site.servers = site.urls[0], [process for process, _ in servers]
            import_generated_hotels(site)
            yield site


@contextmanager
def suspend_processes(*processes):
    for process in processes:
        os.killpg(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGCONT)


def create_visitors(site):
    return [RetryingVisitor(site, url) for url in site.urls]


def test_documented_settings_pass_deployment_checks(site):
    options = "--deploy", "--fail-level", "DEBUG", "--settings", "config.settings"
    assert "no issues (3 silenced)" in site.run("check", *options)


def test_documented_settings_limit_hsts_to_the_host(site):
    assert (
        send_request(site.url, "GET", "/").headers["Strict-Transport-Security"]
        == "max-age=31536000"
    )


def test_image_command_matches_compose_and_health_check_passes(site):
    (command,) = re.findall(r"^CMD (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    assert json.loads(command) == COMPOSE["web"]["command"]
    _, _, option, code = COMPOSE["web"]["healthcheck"]["test"]
    assert code.count("http://127.0.0.1:8000/") == 1
    check, _ = site.start(option, code.replace("http://127.0.0.1:8000/", site.url))
    assert check.wait() == 0


def test_clicks_through_two_servers_are_debounced_into_one_update(site):
    postpone_clause = "SET due_at = '2999-01-01' WHERE name = 'catch_up' RETURNING 1"
    wait_until(lambda: site.execute_sql(f"UPDATE recommender_job {postpone_clause}"))
    RetryingVisitor(site).assert_clicks_are_debounced(*site.urls)
    make_job_due(site, "catch_up")


@pytest.mark.parametrize("without", ["beat", "servers"])
def test_either_beat_or_a_web_server_starts_the_periodic_jobs(site, without):
    success_query = "SELECT succeeded_at FROM recommender_job WHERE name = 'sweep'"
    previous_rows = wait_until(lambda: site.execute_sql(success_query))
    with suspend_processes(*{"beat": [site.beat], "servers": site.servers}[without]):
        make_job_due(site, "sweep")
        wait_until(lambda: site.execute_sql(success_query) != previous_rows)


def test_update_is_retried_after_its_worker_is_killed(site):
    first, second = create_visitors(site)
    os.kill(first.block_update(), signal.SIGKILL)
    # Then kill a whole worker's process group. The other worker remains.
    group = os.getpgid(second.block_update())
    (killed_worker,) = [worker for worker in site.workers if worker.pid == group]
    kill_process_group(killed_worker)
    site.workers.remove(killed_worker)
    expire_update_leases(site)
    for visitor in first, second:
        visitor.check()
        assert visitor.count_updates() > 1
    site.workers.append(start_service(site, "worker", "-n", "c")[0])


@contextmanager
def stop_redis(site):
    site.redis.stop(signal.SIGKILL)
    try:
        yield
    finally:
        site.redis.start()


def suspend_redis(site):
    return suspend_processes(site.redis.process)


@contextmanager
def flush_redis(site):
    """Flush Redis after the block, while it holds the queued updates."""
    with suspend_processes(*site.workers):
        yield
        time.sleep(ENQUEUE_DELAY_SECONDS)
        wait_until(lambda: site.redis.call("KEYS", "*:celery"))
        site.redis.call("FLUSHALL")


@pytest.mark.parametrize("fault", [stop_redis, suspend_redis, flush_redis])
def test_requests_succeed_during_a_redis_outage_and_updates_resume(site, fault):
    visitors, seconds = [*create_visitors(site), *create_visitors(site)], []
    with fault(site):
        for visitor in visitors:
            visitor.click()
        time.sleep(ENQUEUE_DELAY_SECONDS)
        for visitor in visitors:
            start_time = time.monotonic()
            visitor.click()
            page = HttpBrowser(visitor.url, personalise=visitor.token).open("/destinations/paris/")
            assert "Picked for you" in page.text
            seconds.append((time.monotonic() - start_time) / 3)
        assert not any(visitor.is_up_to_date() for visitor in visitors)
    # A request that waited for a suspended Redis would take 5 s.
    assert median(seconds) < 1
    for visitor in visitors:
        visitor.check()
        assert visitor.statuses <= {200, 201}


@pytest.mark.parametrize(
    "shutdown_signal",
    [PostgreSQL.FAST_SHUTDOWN, PostgreSQL.IMMEDIATE_SHUTDOWN],
    ids=["clean", "crash"],
)
def test_postgresql_restart_returns_503_then_recovers(site, shutdown_signal):
    visitors = create_visitors(site)
    with click_concurrently(*visitors):
        site.postgres.stop(shutdown_signal)
        try:
            api = visitors[0].call("POST", "slates/", {"destination": "paris"})
            pages = [
                send_request(url, "GET", path) for url in site.urls for path in ("/", "/healthz")
            ]
        finally:
            site.postgres.start()
    assert {(response.status, response.headers["Retry-After"]) for response in [api, *pages]} == {
        (503, "5")
    }
    assert api.json()["errors"][0]["code"] == "unavailable"
    assert "Back in a moment" in pages[0].text
    assert {send_request(url, "GET", "/").status for url in site.urls * 8} == {200}
    expire_update_leases(site)
    for visitor in visitors:
        visitor.check()
        assert visitor.statuses <= {200, 201, 503}
    assert {process.poll() for process in [*site.servers, *site.workers, site.beat]} == {None}


def test_suspended_postgresql_returns_503_then_recovers(site):
    visitor, postmaster = RetryingVisitor(site), site.postgres.process
    event = build_click_event(visitor.get_slate(), 0)
    # Connect every thread first, because the connection timeout is a separate limit.
    with ThreadPoolExecutor(8) as executor:
        list(executor.map(lambda _: send_request(site.url, "GET", "/healthz"), range(32)))
    (site.data / "short-timeout").touch()
    # Each of its processes has a session of its own.
    with suspend_processes(postmaster), ExitStack() as cleanup:
        cleanup.callback((site.data / "short-timeout").unlink)
        for backend in get_child_pids(postmaster):
            os.kill(backend, signal.SIGSTOP)
            cleanup.callback(os.kill, backend, signal.SIGCONT)
        assert visitor.call("POST", "events/", event).status == 503
    visitor.acknowledged.append(visitor.request_with_retries("POST", "events/", event)["id"])
    visitor.check()


def send_concurrent_clicks(site, visitor, interruption):
    """Send each click to both servers concurrently until rejected, and return the created ids."""
    slate, accepted = visitor.get_slate(), []
    events = [build_click_event(slate, index % 7) for index in range(1000)]

    def click(url, event_batch):
        for event in event_batch:
            status = visitor.call("POST", "events/", event, url).status
            if status >= 300:
                return
            accepted.append((event["id"], status))
            visitor.call("POST", "slates/", {"destination": "paris"}, url)

    with ThreadPoolExecutor(4) as executor:
        futures = [executor.submit(click, url, events[n::2]) for url in site.urls for n in (0, 1)]
        wait_until(lambda: len(accepted) >= 8)
        interruption()
    for future in futures:
        future.result()
    created_ids = [event for event, status in accepted if status == 201]
    assert sorted(created_ids) == sorted({event for event, _ in accepted})
    assert max(visitor.statuses) < 500
    return created_ids


def test_clicks_concurrent_with_sign_in_are_merged_exactly_once(site):
    owner, visitor = create_visitors(site)
    owner.click()
    HttpBrowser(owner.url, personalise=owner.token).sign_up("racer")
    browser = HttpBrowser(visitor.url, personalise=visitor.token)
    created_ids = send_concurrent_clicks(site, visitor, lambda: browser.sign_in("racer"))
    stored_ids = [event["id"] for event in browser.open("/privacy/download/").json()["events"]]
    assert sorted(stored_ids) == sorted([*created_ids, *owner.acknowledged])
    wait_until(owner.is_up_to_date)


@contextmanager
def hold_locks(site, statement):
    """Execute `statement`, and commit once a request from the block waits for its locks."""
    lock_wait_query = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'transactionid'"
    with ThreadPoolExecutor() as executor, psycopg.connect(site.environment["DATABASE_URL"]) as db:
        db.execute(statement)
        yield executor.submit
        wait_until(lambda: site.execute_sql(lock_wait_query))


def test_concurrent_sign_ins_merge_both_histories(site):
    HttpBrowser(site.url).sign_up("twice")
    first, second = visitors = create_visitors(site)
    for visitor in visitors:
        visitor.click()
        wait_until(visitor.is_up_to_date)
    browser = HttpBrowser(second.url, personalise=second.token)
    user = "(SELECT id FROM users_user WHERE username = 'twice')"
    sign_in_statement = f"UPDATE recommender_visitor SET user_id = {user} WHERE id = {first.id}"
    with hold_locks(site, sign_in_statement) as start:
        future = start(browser.sign_in, "twice")
    assert future.result().status == 302
    stored_ids = [event["id"] for event in browser.open("/privacy/download/").json()["events"]]
    assert stored_ids == [*first.acknowledged, *second.acknowledged]


def test_page_redirects_when_its_visitor_is_erased_concurrently(site):
    visitor = RetryingVisitor(site)
    browser, page = (
        HttpBrowser(visitor.url, personalise=visitor.token),
        "/destinations/paris/?guests=2",
    )
    with hold_locks(site, f"DELETE FROM recommender_visitor WHERE id = {visitor.id}") as start:
        future = start(browser.open, page)
    assert (future.result().status, future.result().headers["Location"]) == (302, page)
    assert browser.open(page).status == 200


def test_concurrent_requests_do_not_recreate_an_erased_visitor(site):
    visitor, other_visitor = create_visitors(site)
    visitor.click()
    wait_until(visitor.is_up_to_date)
    send_concurrent_clicks(site, visitor, lambda: visitor.request_with_retries("DELETE", "me/"))
    # Once this later update has finished, so has any update of the erased visitor.
    other_visitor.click()
    other_visitor.check()
    assert site.execute_sql(f"SELECT id FROM recommender_visitor WHERE id = {visitor.id}") == []
    for table in "slate", "event", "posterior", "constraint", "cachedranking":
        assert (
            site.execute_sql(f"SELECT 1 FROM recommender_{table} WHERE visitor_id = {visitor.id}")
            == []
        )
    assert (
        site.execute_sql("SELECT error FROM recommender_failure WHERE error LIKE 'Integrity%'")
        == []
    )


def build_proxy_headers(client_ip, spoofed_octet):
    return {"X-Forwarded-For": f"10.0.0.{spoofed_octet}, {client_ip}"}


def test_servers_share_the_visitor_creation_rate_limit(site):
    def create_visitor(index, client_ip="203.0.113.1"):
        headers = build_proxy_headers(client_ip, spoofed_octet=index)
        return send_request(site.urls[index % 2], "POST", "/api/v1/visitors/", None, headers).status

    assert create_visitor(0) == 201
    # Use a window that cannot end during the test, with 5 of its 600 requests remaining.
    site.execute_sql(
        "UPDATE recommender_ratelimitcounter SET minute = minute + 10, request_count = 595"
    )
    try:
        with ThreadPoolExecutor(8) as executor:
            assert sorted(executor.map(create_visitor, range(16))) == [201] * 5 + [429] * 11
        assert create_visitor(0, "203.0.113.2") == 201
    finally:
        site.execute_sql("DELETE FROM recommender_ratelimitcounter")


def test_servers_share_the_failed_login_rate_limit(site):
    def is_throttled(index, client_ip="203.0.113.3"):
        browser = HttpBrowser(site.urls[index % 2])
        response = browser.sign_in(
            f"nobody{index}", "wrong", build_proxy_headers(client_ip, spoofed_octet=index)
        )
        return "Too many failed" in response.text

    assert [is_throttled(index) for index in range(12)] == [False] * 10 + [True] * 2
    assert not is_throttled(12, "203.0.113.4")
