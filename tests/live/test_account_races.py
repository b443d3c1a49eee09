"""Concurrent sign-up, the merge at sign-in and deletion, on PostgreSQL with a Celery worker."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from tests.support.site import Site, wait_until

pytestmark = [pytest.mark.celery, pytest.mark.xdist_group("account-races")]
CREDENTIALS = {"username": "ada", "password": "a long walk to Lyon"}


@pytest.fixture(scope="module")
def site():
    with Site() as site:
        site.serve("demo", "--workers", 2, "--visitors", 0)
        site.celery("worker", "--concurrency", 1)
        yield site


def test_concurrent_sign_ups_create_one_account(site):
    url = f"{site.url}accounts/signup/"
    password = CREDENTIALS["password"]

    def sign_up(index):
        with requests.Session() as session:
            fields = {"csrfmiddlewaretoken": session.get(url).cookies["csrftoken"]}
            fields |= {"username": "racer", "password1": password, "password2": password}
            return session.post(url, fields, allow_redirects=False).status_code

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(sign_up, range(3))) == [200, 200, 302]


def test_concurrent_sign_ins_merge_and_deletion_erases_everything(site):
    def post(path, token=None, **body):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        response = requests.post(f"{site.url}api/v1/{path}/", json=body, headers=headers)
        assert response.ok, response.text
        return response.content and response.json()

    def click_and_sign_in(index):
        token = post("visitors")["token"]
        slate = post("slates", token, destination="paris")
        hotel_id = slate["items"][index]["hotel"]["id"]
        post("events", token, type="click", slate=slate["id"], hotel=hotel_id)
        return post("account/sign-in", token, **CREDENTIALS)["token"]

    def count_rows(*models):
        return [
            site.execute_sql(f"SELECT count(*) FROM recommender_{model}")[0][0] for model in models
        ]

    post("account/sign-up", **CREDENTIALS)
    with ThreadPoolExecutor() as pool:
        tokens = list(pool.map(click_and_sign_in, range(2)))
    assert count_rows("visitor", "event") == [1, 2]
    wait_until(lambda: count_rows("constraint") != [0])
    post("account/delete", tokens[0], password=CREDENTIALS["password"])
    assert count_rows("visitor", "event", "slate", "posterior", "accounttoken") == [0] * 5
