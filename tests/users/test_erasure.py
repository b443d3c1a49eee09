"""Account deletion, the hourly clean-up, and the demo's superuser."""

from datetime import timedelta
from importlib import import_module
from io import StringIO
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.auth.hashers import make_password
from django.contrib.sessions.models import Session
from django.core import signing
from django.core.cache import cache
from django.db import connection
from django.test import Client
from django.utils import timezone

from operations.management.commands import demo
from recommender.background import jobs
from tests.support.factories import PASSWORD, ApiClient
from users.models import User

pytestmark = pytest.mark.django_db
USERNAME, USER_ID = "quillfeather", 918273645
DEMO_PASSWORD = "Zk3-vQ9_xLm2Tb7a"


def sign_in(username, password):
    client = Client()
    client.post("/accounts/login/", {"login": username, "password": password})
    return client


def find_tables_containing(*values):
    """Search every row of every table, and the decoded sessions, for any of `values`."""
    contents = {}
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            contents[table] = str(cursor.fetchall())
    sessions = [session.get_decoded() for session in Session.objects.all()]
    contents["django_session"] = str(sessions)
    return {table for table, text in contents.items() if any(str(v) in text for v in values)}


@pytest.mark.parametrize("route", ["page", "api", "admin", "admin_action", "queryset"])
def test_deleted_account_leaves_no_name_or_id_in_any_table(paris, admin_client, route):
    user = User.objects.create_user(USERNAME, password=PASSWORD, pk=USER_ID)
    browser, _ = sign_in(USERNAME, PASSWORD), sign_in(USERNAME, PASSWORD)
    phone = ApiClient(
        token=ApiClient()
        .post("account/sign-in/", username=USERNAME, password=PASSWORD)
        .json()["token"]
    )
    slate, hotels = phone.consent().get_slate(destination="paris")
    assert phone.click(slate, hotels[0]).status_code == 201
    admin_url = f"/admin/users/user/{USER_ID}/"
    fields = {"username": USERNAME, "first_name": "Ada", "is_active": "on"}
    joined = {"date_joined_0": "2026-01-01", "date_joined_1": "00:00"}
    assert admin_client.post(f"{admin_url}change/", fields | joined).status_code == 302
    assert find_tables_containing(USERNAME) == {"users_user", "django_session", "django_admin_log"}
    assert "recommender_accounttoken" in find_tables_containing(USER_ID)

    match route:
        case "page":
            browser.post("/accounts/reauthenticate/", {"password": PASSWORD})
            browser.post("/accounts/delete/")
        case "api":
            phone.post("account/delete/", password=PASSWORD)
        case "admin":
            admin_client.post(f"{admin_url}delete/", {"post": "yes"})
        case "admin_action":
            action = {"action": "delete_selected", "_selected_action": user.pk, "post": "yes"}
            admin_client.post("/admin/users/user/", action)
        case "queryset":
            User.objects.filter(pk=USER_ID).delete()

    assert find_tables_containing(USERNAME, USER_ID) == set()
    assert "Deleted user" in admin_client.get("/admin/").text


def test_rejected_sign_in_stores_no_username():
    """Deletion finds sessions by user id, which an unauthenticated session lacks."""
    User.objects.create_user(USERNAME, password=PASSWORD, is_active=False)
    sign_in(USERNAME, PASSWORD), sign_in(USERNAME, "wrong")
    assert find_tables_containing(USERNAME) == {"users_user"}


def test_deletion_removes_sessions_signed_with_a_previous_secret_key():
    encoded = signing.dumps({"username": USERNAME}, key="previous key")
    Session.objects.create(pk="stale", session_data=encoded, expire_date=timezone.now())
    User.objects.create_user(USERNAME).delete()
    assert not Session.objects.exists()


def test_sweep_deletes_only_expired_sessions_and_rate_limit_counters():
    for key, seconds in ("expired", -60), ("current", 60):
        Session.objects.create(pk=key, expire_date=timezone.now() + timedelta(seconds=seconds))
        cache.set(key, 1, seconds)
    jobs.run_job("sweep")
    assert Session.objects.get().pk == "current"
    with connection.cursor() as cursor:
        cursor.execute("SELECT cache_key FROM sign_in_limits")
        assert cursor.fetchall() == [(cache.make_key("current"),)]


def test_sweep_anonymises_log_entries_about_users_deleted_earlier(admin_user):
    LogEntry.objects.log_actions(admin_user.pk, [User(pk=USER_ID, username=USERNAME)], CHANGE)
    LogEntry.objects.log_actions(admin_user.pk, [admin_user], CHANGE)
    jobs.run_job("sweep")
    assert {entry.object_repr for entry in LogEntry.objects.all()} == {"Deleted user", "admin"}


@pytest.fixture
def demo_password(paris):
    """Create the demo's superuser, and return the printed password."""
    demo.Command(stdout=(output := StringIO())).prepare_database()
    return output.getvalue().split("the password ")[1].split()[0]


def test_second_superuser_disables_demo_account_with_its_sessions_and_tokens(demo_password):
    # An outdated hash is upgraded at sign-in, which is not a password change.
    User.objects.update(password=make_password(demo_password, salt="short"))
    browser = sign_in("admin", demo_password)
    response = ApiClient().post("account/sign-in/", username="admin", password=demo_password)
    User.objects.create_user("editor", is_staff=True)
    User.objects.create_superuser("inactive", is_active=False)
    assert browser.get("/admin/").status_code == 200

    User.objects.create_superuser("owner")
    assert not User.objects.get(username="admin").is_active
    assert not Session.objects.exists()
    User.objects.update(is_active=True)
    assert ApiClient(token=response.json()["token"]).get("account/").status_code == 401
    assert sign_in("admin", demo_password).get("/admin/").status_code == 302


def test_sweep_disables_demo_account_after_promotion_by_queryset_update(demo_password):
    User.objects.create_user("owner")
    User.objects.update(is_superuser=True)
    jobs.run_job("sweep")
    assert User.objects.get(is_active=True).username == "owner"


@pytest.mark.parametrize("update_fields", [None, ["password"]])
def test_demo_account_with_changed_password_stays_active(demo_password, update_fields):
    user = User.objects.get()
    user.set_password(PASSWORD)
    user.save(update_fields=update_fields)
    User.objects.create_superuser("owner")
    assert sign_in("admin", PASSWORD).get("/admin/").status_code == 200


@pytest.mark.parametrize(
    ("password", "expected_status"),
    [(DEMO_PASSWORD, 302), (PASSWORD, 200), ("CorrectHorse2024", 200)],
)
def test_demo_account_of_earlier_release_is_detected_at_sign_in(password, expected_status):
    User.objects.create_superuser("admin", password=password)
    User.objects.create_superuser("owner")
    migration = import_module("users.migrations.0003_demo_password")
    migration.mark_possible_demo_superuser(apps, SimpleNamespace(connection=connection))
    assert sign_in("admin", password).get("/admin/").status_code == expected_status
