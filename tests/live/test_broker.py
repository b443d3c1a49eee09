"""Celery on a Redis that each test starts."""

import subprocess

import pytest

from tests.support.clients import RetryingVisitor, import_generated_hotels
from tests.support.services import Redis, Service
from tests.support.site import Site, wait_until

pytestmark = pytest.mark.celery
CONNECT = """
from config.celery import app
try:
    app.connection().ensure_connection(max_retries=0)
    print("connected")
except Exception as error:
    print(error)
"""


@pytest.fixture(scope="module")
def tls_redis(tmp_path_factory):
    """Yield the TLS port of a Redis, and its self-signed certificate for `localhost`."""
    directory = tmp_path_factory.mktemp("tls")
    key, certificate = directory / "key.pem", directory / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=ca -addext subjectAltName=DNS:localhost"
    command = ["openssl", *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    files = "--tls-key-file", key, "--tls-cert-file", certificate, "--tls-auth-clients", "no"
    with (
        Service() as reservation,
        Redis("redis-server", "--tls-port", reservation.port, *files) as redis,
    ):
        redis.start()
        yield reservation.port, certificate


@pytest.mark.parametrize(
    ("url_template", "is_system_trusted", "expected_output"),
    [
        ("rediss://localhost:{port}", False, "self-signed certificate"),
        ("rediss://localhost:{port}", True, "connected"),
        ("rediss://127.0.0.1:{port}", True, "mismatch"),
        ("rediss://localhost:{port}?ssl_ca_certs={certificate}", False, "connected"),
        ("rediss://127.0.0.1:{port}?ssl_ca_certs={certificate}", False, "mismatch"),
        ("rediss://localhost:{port}?ssl_check_hostname=true", False, "self-signed certificate"),
        ("rediss://localhost:{port}?ssl_cert_reqs=none", False, "connected"),
    ],
)
def test_tls_certificate_is_verified(tls_redis, url_template, is_system_trusted, expected_output):
    port, certificate = tls_redis
    variables = {"SSL_CERT_FILE": str(certificate)} if is_system_trusted else {}
    url = url_template.format(port=port, certificate=certificate)
    with Site(DATABASE_URL="", REDIS_URL=url, **variables) as site:
        process, log = site.start("-c", CONNECT)
        process.wait()
        assert expected_output in log.read_text()


def test_busy_worker_leaves_messages_for_an_idle_one():
    with (
        Redis("redis-server") as redis,
        Site(
            REDIS_URL=redis.start().url, DJANGO_SETTINGS_MODULE="tests.support.live_settings"
        ) as site,
    ):
        import_generated_hotels(site)
        site.celery("worker", "--concurrency", 1, "-n", "busy")
        site.serve("serve", "--workers", 1)
        blocked_visitor, visitor = RetryingVisitor(site), RetryingVisitor(site)
        blocked_visitor.block_update()
        # `catch_up` would queue a reserved message again, which would hide the reservation.
        site.execute_sql("UPDATE recommender_job SET due_at = '2999-01-01'")
        visitor.click()
        wait_until(lambda: redis.call("KEYS", "*:celery"))
        assert redis.call("KEYS", "*:unacked") == []
        site.celery("worker", "--concurrency", 1, "-n", "idle")
        wait_until(visitor.is_up_to_date)
