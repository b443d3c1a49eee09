"""Duplicate submissions, consent, error pages and the password reset, in Chromium."""

import quopri
import re

import pytest
from playwright.sync_api import expect

from tests.support.site import wait_until

pytestmark = pytest.mark.xdist_group("demo")
PASSWORD = "a long walk to Lyon"
SUBMIT_TWICE = """async (button) => {
  const body = new FormData(button.form, button);
  fetch(button.form.action, {method: "POST", body, redirect: "manual", keepalive: true});
  await new Promise((resolve) => setTimeout(resolve, 50));
  button.click();
}"""


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def submit_twice(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).evaluate(SUBMIT_TWICE)


def expect_text(page, text):
    expect(page.locator("body")).to_contain_text(text)


def fill_fields(page, **values):
    for name, value in values.items():
        page.fill(f"[name={name}]", value)


def sign_up(page, username, **values):
    page.goto("/accounts/signup/")
    fill_fields(page, username=username, password1=PASSWORD, password2=PASSWORD, **values)
    submit_twice(page, "Create account")
    expect_text(page, f"signed in as {username}")


def sign_in(page, username, password=PASSWORD):
    page.goto("/accounts/login/")
    fill_fields(page, login=username, password=password)
    submit_twice(page, "Sign In")
    expect_text(page, f"signed in as {username}")


def grant_consent(page):
    page.goto("/")
    submit_twice(page, "Yes, personalise")
    expect_text(page, "personalisation is on")


def test_erasure_needs_confirmation_and_an_accounts_refusal_holds(new_page):
    page, other_browser = new_page(), new_page()
    sign_up(page, "refuser")
    expect_text(page, "under your account")
    page.request.post(
        "/privacy/agree/",
        form={
            "csrfmiddlewaretoken": page.locator("[name=csrfmiddlewaretoken]").first.input_value()
        },
    )
    click_button(page, "No thanks")
    expect_text(page, "your ratings, your hidden hotels")
    page.get_by_role("link", name="Cancel").click()
    page.goto("/taste/")
    click_button(page, "Forget everything")
    expect_text(page, "Forget everything?")
    page.goto("/privacy/")
    click_button(page, "Turn off and erase my history")
    submit_twice(page, "Erase my history")
    grant_consent(other_browser)
    sign_in(other_browser, "refuser")
    expect_text(other_browser, "personalisation is off")


def test_errors_and_account_steps_link_onward(page):
    grant_consent(page)
    sign_up(page, "guest")
    expect_text(page, "personalisation is on")
    assert page.goto("/admin/login/").status == 403
    expect_text(page, "Sign in as someone else")
    page.goto("/accounts/reauthenticate/?next=/accounts/delete/")
    expect_text(page, "Delete your account?")
    page.get_by_role("link", name="Cancel").click()
    page.get_by_role("link", name="Change password").click()
    page.wait_for_url("**/change/")
    page.context.clear_cookies(name="csrftoken")
    fields = {"oldpassword": PASSWORD, "password1": "up the hill 9", "password2": "up the hill 9"}
    fill_fields(page, **fields)
    click_button(page, "Change password")
    page.get_by_role("link", name="Reload it and try again").click()
    fill_fields(page, **fields)
    submit_twice(page, "Change password")
    expect_text(page, "Privacy and account")


def test_password_is_reset_through_the_demos_printed_mail(demo, page):
    def wait_for_link(path):
        pattern = re.escape(demo.url.rstrip("/") + path) + r"\S+"
        return wait_until(
            lambda: re.search(pattern, quopri.decodestring(demo.log.read_bytes()).decode("latin1"))
        )[0]

    sign_up(page, "forgetful", recovery_email="forgetful@example.com")
    page.goto(wait_for_link("/accounts/confirm-email/"))
    submit_twice(page, "Confirm")
    click_button(page, "Sign out")
    page.get_by_role("link", name="Sign in", exact=True).click()
    page.get_by_role("link", name="Forgot your password?").click()
    fill_fields(page, email="forgetful@example.com")
    submit_twice(page, "Send me a link")
    page.goto(link := wait_for_link("/accounts/password/reset/key/"))
    fill_fields(page, password1="up the hill 9", password2="up the hill 9")
    submit_twice(page, "Change password")
    expect_text(page, "Your password is changed")
    page.goto(link)
    expect_text(page, "has been used")
    sign_in(page, "forgetful", "up the hill 9")


def test_duplicate_admin_submission_creates_one_row(demo, page):
    sign_up(page, "editor")
    demo.execute_sql(
        "UPDATE users_user SET is_staff = true, is_superuser = true WHERE username = 'editor'"
    )
    try:
        page.goto("/admin/auth/group/add/")
        fill_fields(page, name="Editors")
        submit_twice(page, "Save")
        expect_text(page, "was added successfully")
        assert demo.execute_sql("SELECT count(*) FROM auth_group WHERE name = 'Editors'") == [(1,)]
    finally:
        demo.execute_sql("UPDATE users_user SET is_superuser = false WHERE username = 'editor'")
