from recommender.models import Event, Visitor
from tests.support.factories import parse_hotel_ids, parse_hotel_links, submit_card_action

SEARCH_URL = "/destinations/paris/"


def test_save_and_compare_record_nothing_without_consent(paris, client):
    client.post("/privacy/decline/")
    before = client.get(SEARCH_URL)
    link = parse_hotel_links(before, "results")[4]
    for action in ("save", "compare"):
        submit_card_action(client, link, action)
    assert parse_hotel_links(client.get("/saved/"), "saved") == [link]
    assert f'href="{link}"' in client.get("/compare/").text
    assert parse_hotel_ids(client.get(SEARCH_URL), "picks") == parse_hotel_ids(before, "picks")
    assert not Visitor.objects.exists()


def test_save_event_is_idempotent_and_can_be_undone_and_repeated(browser):
    link, counts = parse_hotel_links(browser.get(SEARCH_URL), "results")[4], []
    for action in ("save", "save", "unsave", "save"):
        submit_card_action(browser, link, action)
        events = Event.objects.filter(type="save", undone=False).count()
        counts.append((events, len(parse_hotel_ids(browser.get("/saved/"), "saved"))))
    assert counts == [(1, 1), (1, 1), (0, 0), (1, 1)]


def test_full_comparison_rejects_a_hotel_and_keeps_the_others(browser):
    for link in parse_hotel_links(browser.get(SEARCH_URL), "results")[:5]:
        submit_card_action(browser, link, "compare")
    page = browser.get("/compare/").text
    assert page.count('scope="col"') == 4
    assert "Remove one first" in page


def test_dismissed_hotel_is_excluded_from_picks_until_undone(browser):
    first = browser.get(SEARCH_URL)
    link, hotel = parse_hotel_links(first, "picks")[0], parse_hotel_ids(first, "picks")[0]
    submit_card_action(browser, link, "dismiss", place="pick")
    page = browser.get(SEARCH_URL)
    assert hotel not in parse_hotel_ids(page, "picks")
    assert "is hidden." in page.text
    assert parse_hotel_ids(browser.get("/saved/"), "hidden") == [hotel]
    submit_card_action(browser, link, "undismiss")
    assert Visitor.objects.get().dismissed == ""


def test_recently_viewed_is_newest_first(browser):
    page = browser.get(SEARCH_URL)
    for link in parse_hotel_links(page, "results")[:3]:
        browser.get(link)
    assert parse_hotel_ids(browser.get("/"), "recent") == parse_hotel_ids(page, "results")[2::-1]
