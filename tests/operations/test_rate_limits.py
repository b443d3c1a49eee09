import pytest
from allauth.account.adapter import get_adapter


@pytest.fixture(autouse=True)
def two_proxies(settings):
    settings.REST_FRAMEWORK = settings.REST_FRAMEWORK | {"NUM_PROXIES": 2}


@pytest.mark.parametrize(
    ("forwarded_for", "expected_ip"),
    [
        ("10.0.0.1, 203.0.113.1, 10.0.0.2", "203.0.113.1"),
        ("203.0.113.1", "203.0.113.1"),
        ("203.0.113.1:4711, 10.0.0.2", "203.0.113.1"),
        ("[2001:db8::7]:4711, 10.0.0.2", "2001:db8::"),
        ("unknown, 10.0.0.2", "127.0.0.1"),
        (",", "127.0.0.1"),
        ("", "127.0.0.1"),
    ],
)
def test_sign_in_accepts_any_forwarded_for(
    client, rf, django_user_model, forwarded_for, expected_ip
):
    headers = {"X-Forwarded-For": forwarded_for}
    assert get_adapter().get_client_ip(rf.get("/", headers=headers)) == expected_ip
    django_user_model.objects.create_user("zelda", password="a long password")
    form = {"login": "zelda", "password": "a long password"}
    assert client.post("/accounts/login/", form, headers=headers).status_code == 302
