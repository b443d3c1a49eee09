from django.test import Client

from recommender.host import find_visitor
from recommender.models import Event, Slate, Visitor
from tests.support.factories import parse_hotel_ids, parse_hotel_links, submit_card_action
from users.models import User

SEARCH_URL, PASSWORD = "/destinations/paris/", "a long walk to Lyon"


def sign_up(client):
    fields = {"username": "guest", "password1": PASSWORD, "password2": PASSWORD}
    assert client.post("/accounts/signup/", fields).status_code == 302


def sign_in(client, password=PASSWORD):
    return client.post("/accounts/login/", {"login": "guest", "password": password})


def record_three_events(client, page_number):
    """Click, save and dismiss one hotel each on a results page, and return the ids."""
    page = client.get(SEARCH_URL, {"sort": "price", "page": page_number})
    opened, saved, dismissed = parse_hotel_links(page, "results")[:3]
    client.get(opened)
    submit_card_action(client, saved, "save")
    submit_card_action(client, dismissed, "dismiss")
    return parse_hotel_ids(page, "results")[:3]


def test_signing_in_merges_the_anonymous_history(browser):
    browser_hotel_ids = record_three_events(browser, 1)
    sign_up(browser)
    phone = Client()
    phone.post("/privacy/agree/")
    phone_hotel_ids = record_three_events(phone, 2)
    seen, slates = "".join(Visitor.objects.values_list("seen", flat=True)), Slate.objects.count()
    sign_in(phone)
    visitor = Visitor.objects.get()
    assert (visitor.events.count(), visitor.slates.count()) == (6, slates)
    assert (len(visitor.seen), len(visitor.dismissed)) == (len(seen), 32)
    assert visitor.revision > 3
    for client in (browser, phone):
        page = client.get("/saved/")
        section_ids = [parse_hotel_ids(page, section) for section in ("recent", "saved", "hidden")]
        assert section_ids == [
            list(pair) for pair in zip(phone_hotel_ids, browser_hotel_ids, strict=True)
        ]


def test_sign_out_clears_history_cookies(browser):
    token = browser.cookies["personalise"].value
    submit_card_action(browser, f"/hotels/{record_three_events(browser, 1)[0]}/", "compare")
    sign_up(browser)
    browser.post("/accounts/logout/")
    assert {name for name, cookie in browser.cookies.items() if cookie.value} <= {
        "csrftoken",
        "messages",
    }
    assert "/hotels/" not in browser.get("/saved/").text.replace("/static/hotels/", "")
    assert find_visitor(token) is None
    assert Event.objects.count() == 3


def test_sign_up_does_not_grant_consent(paris, client):
    sign_up(client)
    record_three_events(client, 1)
    assert not Visitor.objects.exists()
    client.post("/privacy/agree/")
    assert Visitor.objects.get().user.username == "guest"


def test_user_can_export_data_and_delete_account(browser):
    _, saved, _ = record_three_events(browser, 1)
    sign_up(browser)
    data = browser.get("/privacy/download/").json()
    assert (data["account"]["username"], data["saved"], len(data["events"])) == (
        "guest",
        [saved],
        3,
    )
    browser.post("/accounts/reauthenticate/", {"password": PASSWORD})
    browser.post("/accounts/delete/")
    assert not any(model.objects.exists() for model in (User, Visitor, Slate, Event))


def test_deletion_requires_recent_authentication(db, client):
    client.force_login(User.objects.create_user("guest", password=PASSWORD))
    assert "Password" in client.post("/accounts/delete/", follow=True).text
    assert User.objects.exists()


def test_password_change_redirects_to_the_account_page(db, client):
    sign_up(client)
    assert client.get("/accounts/password/change/").status_code == 200
    fields = {"oldpassword": PASSWORD, "password1": "up the hill 9", "password2": "up the hill 9"}
    assert client.post("/accounts/password/change/", fields)["Location"] == "/privacy/"
    assert User.objects.get().check_password("up the hill 9")


def test_lockout_after_failed_sign_ins_also_covers_admin(db, client):
    User.objects.create_superuser("guest", password=PASSWORD)
    for _ in range(5):
        sign_in(client, "wrong")
    assert "Too many failed login attempts" in sign_in(client).text
    admin_response = client.post("/admin/login/", {"username": "guest", "password": PASSWORD})
    assert admin_response["Location"].startswith("/accounts/login/")
    assert client.get("/admin/").status_code == 302


def test_the_admin_lists_users_and_no_email_addresses(admin_client):
    page = admin_client.get("/admin/").text
    assert "/admin/users/user/" in page
    assert "/admin/account/" not in page
