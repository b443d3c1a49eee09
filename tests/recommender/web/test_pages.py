"""Consent, clicks and caches, through HTTP."""

import html
import re

import pytest
from django.test import Client

from recommender.host import decline, ranked, visitor_of
from recommender.models import Event, Slate, Visitor
from users.models import User

pytestmark = pytest.mark.usefixtures("books")


def get_links(page):
    return [html.unescape(link) for link in re.findall(r'href="([^"]+)"', page.text)]


def is_tracked(page):
    return get_links(page)[0].startswith("/recommender/click/")


@pytest.fixture
def consenting_client(client):
    client.post("/recommender/agree/")
    return client


def test_click_is_recorded_once_and_redirects(consenting_client):
    link = get_links(consenting_client.get("/"))[2]
    assert get_links(consenting_client.get("/"))[2] == link
    redirect_urls = {consenting_client.get(link)["Location"] for _ in range(2)}
    event = Event.objects.get()
    assert redirect_urls == {f"/book/{event.item}/"}
    assert (event.slate, event.item) == (Slate.objects.get(), event.slate.items[2])


@pytest.mark.parametrize(
    "headers",
    [{"Sec-Purpose": "prefetch"}, {"User-Agent": "Googlebot/2.1"}, {"Sec-Fetch-Dest": "image"}],
)
def test_automated_request_records_no_click(consenting_client, headers):
    assert (
        consenting_client.get(get_links(consenting_client.get("/"))[0], headers=headers).status_code
        == 302
    )
    assert not Event.objects.exists()


def test_other_visitors_link_redirects_without_an_event(consenting_client):
    link, other_client = get_links(consenting_client.get("/"))[0], Client()
    other_client.post("/recommender/agree/")
    assert other_client.get(link)["Location"].startswith("/book/")
    assert not Event.objects.exists()


def test_invalid_link_returns_404(consenting_client):
    link = get_links(consenting_client.get("/"))[0]
    for invalid_link in link[:-2], "/recommender/click/", "/recommender/click/?link=%00:é":
        assert consenting_client.get(invalid_link).status_code == 404


def test_external_redirect_requires_the_slates_visitor(books, consenting_request, client):
    link = ranked(consenting_request, books, 1)[0].pick.url_to("https://seller.example/1")
    assert "leads away from this site" in client.get(link).text
    client.cookies["personalise"] = consenting_request.recommender_state.cookie
    assert client.get(link)["Location"] == "https://seller.example/1"


def test_string_keys_round_trip_through_a_click(
    register_catalogue, magazines, consenting_request, client
):
    register_catalogue()
    client.cookies["personalise"] = consenting_request.recommender_state.cookie
    for magazine in ranked(consenting_request, magazines):
        client.get(magazine.pick.url)
    assert set(Event.objects.values_list("item", flat=True)) == {
        magazine.title for magazine in magazines
    }


def test_declining_erases_the_visitor_and_persists(consenting_client):
    consenting_client.get(get_links(consenting_client.get("/"))[0])
    assert "your ratings" in consenting_client.post("/recommender/decline/").text
    assert Visitor.objects.exists()
    assert (
        consenting_client.post("/recommender/decline/", {"next": "/?a=1", "confirm": "yes"})[
            "Location"
        ]
        == "/?a=1"
    )
    assert "Lists are not personalised" in consenting_client.get("/").text
    assert not Visitor.objects.exists()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "same-origin"}, 302),
        ({"Origin": "http://testserver"}, 302),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://other.example"}, 403),
    ],
)
def test_consent_requires_a_same_origin_request(headers, status):
    client = Client(enforce_csrf_checks=True)
    assert client.post("/recommender/agree/", headers=headers).status_code == status
    assert Visitor.objects.exists() == (status == 302)


@pytest.mark.parametrize("url", ["/cached/", "/cached-without-consent/", "/"])
def test_page_caches_never_share_a_personalised_page(consenting_client, settings, url):
    settings.CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
    if url == "/":
        cache = "django.middleware.cache.{}CacheMiddleware".format
        settings.MIDDLEWARE = [cache("Update"), *settings.MIDDLEWARE, cache("FetchFrom")]
    visitor_client, anonymous_client = Client(), Client()
    visitor_client.cookies = consenting_client.cookies
    for _ in range(2):
        assert is_tracked(page := visitor_client.get(url))
        assert "private" in page["Cache-Control"]
        assert not is_tracked(anonymous_client.get(url))


def test_personal_page_is_cached_without_consent(client, settings, django_assert_num_queries):
    settings.CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
    client.get("/cached-without-consent/")
    with django_assert_num_queries(0):
        assert len(get_links(client.get("/cached-without-consent/"))) == 7


def has_agreed(request):
    return request.COOKIES.get("banner") == "yes"


class TestCustomConsentCheck:
    @pytest.fixture(autouse=True)
    def configure_consent_check(self, settings):
        settings.RECOMMENDER = {"CONSENT": has_agreed, "CONSENT_WORDING": "banner-3"}

    def test_check_takes_precedence_and_hides_the_prompt(self, consenting_client):
        assert "<form" not in consenting_client.get("/").text
        assert not Visitor.objects.exists()

    def test_consent_creates_one_visitor_and_withdrawal_erases_it(self, client):
        client.cookies["banner"] = "yes"
        client.get(get_links(client.get("/"))[0])
        assert Event.objects.get().visitor == Visitor.objects.get(consent_wording="banner-3")
        client.cookies["banner"] = "no"
        assert not is_tracked(client.get("/"))
        assert not Visitor.objects.exists()

    def test_cross_site_request_erases_nothing(self, client):
        client.cookies["banner"] = "yes"
        client.get("/")
        del client.cookies["banner"]
        assert not is_tracked(client.get("/", headers={"Sec-Fetch-Site": "cross-site"}))
        assert Visitor.objects.exists()

    def test_account_history_is_retained_until_decline(self, client):
        client.force_login(User.objects.create_user("consenting_client"))
        client.cookies["banner"] = "yes"
        client.get("/")
        del client.cookies["banner"]
        request = client.get("/").wsgi_request
        assert visitor_of(request) is None
        assert Visitor.objects.exists()
        assert decline(request)
        assert not Visitor.objects.exists()
