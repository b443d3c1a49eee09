import time

import pytest
from django.contrib.sessions.models import Session
from django.db import connection
from django.test.utils import CaptureQueriesContext

from recommender.models import Event, Visitor
from recommender.models.visitors import AccountToken
from tests.support.accounts import create_staff_client
from tests.support.factories import PASSWORD, ApiClient, get_error
from users.models import User

pytestmark = pytest.mark.django_db


def record_event_on_last_hotel(phone, event_type="click"):
    slate, hotels = phone.get_slate(destination="paris")
    assert phone.click(slate, hotels[-1], type=event_type).status_code == 201
    return hotels[-1]["id"]


def post_sign_in(password, username="ada"):
    return ApiClient().post("account/sign-in/", username=username, password=password)


def test_sign_in_merges_history_and_revokes_anonymous_token(paris):
    first, second = ApiClient().consent(), ApiClient().consent()
    saved = [record_event_on_last_hotel(first, "save"), record_event_on_last_hotel(second, "save")]
    anonymous = [ApiClient(token=first.token), ApiClient(token=second.token)]
    first.authenticate("sign-up")
    second.authenticate("sign-in")
    assert Visitor.objects.get().events.count() == 2
    assert first.get_export() == second.get_export()
    assert first.get_result_ids("me/saved/") == list(dict.fromkeys(saved[::-1]))
    assert [get_error(device.get("me/export/"))[2] for device in anonymous] == ["unknown_token"] * 2
    assert not Session.objects.exists()


def test_sign_in_can_be_retried_after_lost_response(paris):
    ApiClient().authenticate("sign-up")
    phone = ApiClient().consent()
    record_event_on_last_hotel(phone)
    ApiClient(token=phone.token).authenticate("sign-in")
    assert len(phone.authenticate("sign-in").get_export()["events"]) == 1


def test_a_failed_sign_in_merges_nothing(paris):
    ApiClient().authenticate("sign-up")
    phone = ApiClient().consent()
    response = phone.post("account/sign-in/", username="ada", password="wrong")
    assert get_error(response) == (400, "password", "username_password_mismatch")
    assert response.json() == post_sign_in("wrong", "nobody").json()
    assert Visitor.objects.get().user is None


def test_account_is_not_personalised_before_consent(paris):
    phone = ApiClient().authenticate("sign-up")
    assert phone.get("account/").json() == {"username": "ada", "personalised": False}
    slate, hotels = phone.get_slate(destination="paris")
    assert slate is None
    assert get_error(phone.click(None, hotels[0])) == (403, None, "no_consent")
    token = phone.token
    assert phone.consent().consent().token == token
    record_event_on_last_hotel(phone)
    assert phone.delete("me/").status_code == 204
    assert phone.get("account/").json()["personalised"] is False
    assert not Event.objects.exists()


def test_authenticated_click_adds_no_queries(paris, django_assert_max_num_queries):
    anonymous, signed_in = ApiClient().consent(), ApiClient().consent().authenticate("sign-up")
    record_event_on_last_hotel(ApiClient().consent())
    with CaptureQueriesContext(connection) as baseline_queries:
        record_event_on_last_hotel(anonymous)
    with django_assert_max_num_queries(len(baseline_queries)):
        record_event_on_last_hotel(signed_in)


def test_signing_out_revokes_that_token_only():
    phone, tablet = ApiClient().authenticate("sign-up"), ApiClient().authenticate("sign-in")
    assert phone.post("account/sign-out/").status_code == 204
    assert get_error(phone.get("account/")) == (401, None, "unknown_token")
    assert get_error(phone.post("visitors/")) == (401, None, "unknown_token")
    assert tablet.get("account/").status_code == 200
    assert tablet.token not in str(AccountToken.objects.values())


def test_a_new_password_revokes_every_earlier_token():
    phone, tablet = ApiClient().authenticate("sign-up"), ApiClient().authenticate("sign-in")
    wrong = phone.post("account/password/", password="wrong", new_password=PASSWORD * 2)
    assert get_error(wrong) == (400, "password", "enter_current_password")
    assert (
        get_error(phone.post("account/password/", password=PASSWORD, new_password="x1!"))[1]
        == "new_password"
    )
    changed_response = phone.post("account/password/", password=PASSWORD, new_password=PASSWORD * 2)
    assert [device.get("account/").status_code for device in (phone, tablet)] == [401, 401]
    assert ApiClient(token=changed_response.json()["token"]).get("account/").status_code == 200


def test_inactive_account_cannot_authenticate():
    phone = ApiClient().authenticate("sign-up")
    User.objects.update(is_active=False)
    assert phone.get("account/").status_code == 401
    assert get_error(post_sign_in(PASSWORD)) == (403, "username", "inactive")


@pytest.mark.parametrize(
    ("username", "password", "field"),
    [
        ("grace", "xq7", "password"),
        ("grace", "password123", "password"),
        ("grace-hopper", "grace-hopper1", "password"),
        ("ADA", PASSWORD, "username"),
        ("admin", PASSWORD, "username"),
        ("two words", PASSWORD, "username"),
        ("g" * 151, PASSWORD, "username"),
    ],
)
def test_api_and_page_reject_the_same_invalid_sign_ups(client, username, password, field):
    ApiClient().authenticate("sign-up")
    response = ApiClient().post("account/sign-up/", username=username, password=password)
    assert get_error(response)[:2] == (400, field)
    form = {"username": username, "password1": password, "password2": password}
    assert client.post("/accounts/signup/", form).status_code == 200
    assert User.objects.count() == 1


def test_pages_and_api_share_the_failed_sign_in_counter(client, monkeypatch):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    ApiClient().authenticate("sign-up")
    for _ in range(3):
        client.post("/accounts/login/", {"login": "ada", "password": "wrong"})
    assert [post_sign_in("wrong").status_code for _ in range(2)] == [400, 400]
    locked_response = post_sign_in(PASSWORD)
    assert get_error(locked_response) == (429, None, "throttled")
    assert (
        client.post("/accounts/login/", {"login": "ada", "password": PASSWORD}).status_code == 200
    )
    now += int(locked_response["Retry-After"])
    assert post_sign_in(PASSWORD).status_code == 200


@pytest.mark.parametrize(
    ("action", "page", "endpoint"), [("signup", "signup", "sign-up"), ("login", "login", "sign-in")]
)
def test_pages_and_api_share_the_per_ip_rate_limit(client, settings, action, page, endpoint):
    settings.ACCOUNT_RATE_LIMITS = {action: "2/h/ip"}
    client.post(f"/accounts/{page}/")
    assert ApiClient().post(f"account/{endpoint}/").status_code == 400
    throttled_response = ApiClient().post(f"account/{endpoint}/")
    assert get_error(throttled_response) == (429, None, "throttled")
    assert throttled_response["Retry-After"] == "60"


def test_export_includes_account_and_deletion_removes_all_rows(paris):
    phone = ApiClient().consent().authenticate("sign-up")
    hotel, exported = record_event_on_last_hotel(phone, "save"), phone.get_export()
    assert (exported["account"]["username"], exported["saved"]) == ("ada", [hotel])
    assert get_error(phone.post("account/delete/", password="wrong"))[:2] == (400, "password")
    assert phone.post("account/delete/", password=PASSWORD).status_code == 204
    assert not any(model.objects.exists() for model in (User, Visitor, Event, AccountToken))


def test_staff_cannot_delete_themselves():
    response = create_staff_client().post("account/delete/", password=PASSWORD)
    assert get_error(response) == (403, None, "staff_account")


def test_session_cookie_does_not_authenticate_api_requests(client):
    client.force_login(User.objects.create_superuser("root"))
    assert get_error(client.post("/api/v1/staff/hotels/")) == (401, None, "not_authenticated")
