"""Email verification and the password reset, against a real local SMTP server."""

import asyncio
import re
import socket
import threading
from datetime import datetime, timedelta
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from allauth.account.forms import default_token_generator
from allauth.account.models import EmailAddress
from django.core.cache import cache
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from config import environment
from users.models import User

pytestmark = pytest.mark.django_db(transaction=True)
EMAIL, PASSWORD, NEW_PASSWORD = "ada@example.com", "a long walk to Lyon", "up the hill 9"


class Mailbox:
    def __init__(self):
        self.messages, self.mode = [], "accept"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self.mode == "hang":
            await asyncio.sleep(60)
        if self.mode == "refuse":
            return f"550 Rejected {EMAIL}"
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def pop_link_path(self):
        join_mail_threads()
        return re.search(r"https://hotels\.example(/\S+)", self.messages.pop().get_content())[1]


def join_mail_threads():
    for thread in threading.enumerate():
        if thread.name == "users.mail":
            thread.join()


@pytest.fixture(autouse=True)
def clear_rate_limits(transactional_db):
    """Clear the cache table, which has no model and so is not flushed between tests."""
    yield
    cache.clear()


@pytest.fixture
def mailbox(settings, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    controller = Controller(Mailbox(), "127.0.0.1", port)
    controller.start()
    monkeypatch.setenv("INNKLING_SMTP_URL", f"smtp+plain://127.0.0.1:{port}")
    monkeypatch.setattr(environment, "SMTP_TIMEOUT_SECONDS", 3)
    settings.MAILERS = environment.build_mailer_settings()
    settings.SITE_URL = "https://hotels.example"
    yield controller.handler
    join_mail_threads()
    controller.stop()


def post_api(path, token=None, **body):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return Client().post(f"/api/v1/account/{path}/", body, "application/json", headers=headers)


@pytest.fixture
def token(mailbox):
    """Return the API token of an account whose address is verified."""
    token = post_api("sign-up", username="ada", password=PASSWORD, email=EMAIL).json()["token"]
    assert post_api("email/confirm", key=mailbox.pop_link_path().split("/")[-2]).status_code == 204
    return token


def request_reset_key(mailbox):
    assert post_api("password/reset", email=EMAIL.upper()).status_code == 204
    return mailbox.pop_link_path().split("/")[-2]


def test_reset_works_once_and_ends_sessions_tokens_and_lockout(mailbox, token, client):
    client.post("/accounts/login/", {"login": "ada", "password": PASSWORD})
    for _ in range(5):
        post_api("sign-in", username="ada", password="wrong")
    body = {"key": request_reset_key(mailbox), "new_password": NEW_PASSWORD}
    assert post_api("password/reset/confirm", **body | {"new_password": "1"}).status_code == 400
    assert post_api("password/reset/confirm", **body).status_code == 204
    assert "invalid_key" in post_api("password/reset/confirm", **body).text
    assert post_api("sign-out", token).status_code == 401
    assert "signed in as ada." not in client.get("/privacy/").text.partition("<h1>")[2]
    assert post_api("sign-in", username="ada", password=NEW_PASSWORD).status_code == 200


def test_reset_key_expires(mailbox, token, monkeypatch):
    key, later = request_reset_key(mailbox), datetime.now() + timedelta(minutes=61)
    monkeypatch.setattr(type(default_token_generator), "_now", lambda self: later)
    assert "invalid_key" in post_api("password/reset/confirm", key=key, new_password=PASSWORD).text


def test_request_is_independent_of_address_and_host(mailbox, token, settings):
    settings.ALLOWED_HOSTS = ["*"]
    post_api("email", token, email="pending@example.com", password=PASSWORD)
    mailbox.pop_link_path()
    client, pages = Client(headers={"Host": "forged.example"}), set()
    for email in (EMAIL, "unknown@example.com", "pending@example.com"):
        with CaptureQueriesContext(connection) as queries:
            response = client.post("/accounts/password/reset/", {"email": email})
        assert not any("emailaddress" in query["sql"] for query in queries)
        pages.add((response.status_code, response["Location"], response.content))
    assert len(pages) == 1
    assert mailbox.pop_link_path().startswith("/accounts/password/reset/key/")
    assert mailbox.messages == []


@pytest.mark.parametrize("mode", ["refuse", "hang"])
def test_smtp_failure_is_logged_without_the_address(mailbox, token, caplog, mode):
    mailbox.mode = mode
    assert post_api("password/reset", email=EMAIL).status_code == 204
    join_mail_threads()
    assert "Sending account mail failed: smtplib." in caplog.text
    assert EMAIL not in caplog.text
    mailbox.mode = "accept"
    assert request_reset_key(mailbox)


@pytest.mark.parametrize(("path", "body"), [("delete", {}), ("email", {"email": None})])
def test_address_is_exported_and_erased(mailbox, token, client, path, body):
    assert EMAIL in client.get("/api/v1/me/export/", HTTP_AUTHORIZATION=f"Bearer {token}").text
    assert post_api(path, token, password="wrong", **body).status_code == 400
    assert post_api(path, token, password=PASSWORD, **body).status_code < 300
    assert not EmailAddress.objects.exists()
    assert not User.objects.filter(email=EMAIL).exists()


def test_site_without_mail_shows_the_contact(client, settings):
    settings.OPERATOR_CONTACT = "help@hotels.example"
    assert "mailto:help@hotels.example" in client.get("/accounts/password/reset/").text
    assert "help@hotels.example" in post_api("password/reset", email=EMAIL).text


@pytest.mark.parametrize("url", ["mail", "smtp://", "smtp://a:secret/x@mail", "smtp://mail?tls=0"])
def test_invalid_smtp_url_is_rejected(monkeypatch, url):
    monkeypatch.setenv("INNKLING_SMTP_URL", url)
    with pytest.raises(ImproperlyConfigured, match="INNKLING_SMTP_URL must"):
        environment.build_mailer_settings()
