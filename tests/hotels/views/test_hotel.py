import runpy

import pytest

from hotels.models import Hotel
from recommender.models import Event

TRIP = {"check_in": "2099-05-01", "check_out": "2099-05-03", "guests": "2"}


@pytest.fixture
def hotel(paris):
    return Hotel.objects.create(
        external_id="x",
        name="Inn",
        destination=paris,
        max_guests=2,
        latitude=48.8,
        longitude=2.3,
        booking_url="https://inn.example/book?room=a%20b&guests=9#top",
        photos=["https://photos.example/1.jpg", "javascript:alert(1)", "https://a;b/2.jpg"],
    )


def get_image_origins(page):
    return page["Content-Security-Policy"].partition("img-src 'self' data:")[2].split()


def test_booking_records_one_event_and_forwards_the_trip(hotel, browser):
    for _ in range(2):
        location = browser.get(f"/hotels/{hotel.pk}/book/", TRIP)["Location"]
    event = Event.objects.get(type="book_click")
    assert location == (
        "https://inn.example/book?room=a%20b&check_in=2099-05-01&check_out=2099-05-03"
        f"&ref={event.pk}&guests=2#top"
    )


def test_book_works_without_consent_and_records_nothing(hotel, client):
    assert "&ref=" in client.get(f"/hotels/{hotel.pk}/book/")["Location"]
    assert not Event.objects.exists()


@pytest.mark.parametrize("change", [{"booking_url": "javascript:alert(1)"}, {"max_guests": 1}])
def test_unbookable_hotel_has_no_booking_link(hotel, browser, change):
    Hotel.objects.update(**change)
    page = browser.get(f"/hotels/{hotel.pk}/book/", TRIP, follow=True)
    assert "<h1>Inn</h1>" in page.text
    assert "/book/" not in page.text
    assert not Event.objects.filter(type="book_click").exists()


def test_third_party_photos_load_only_on_request(hotel, client):
    page = client.get(hotel.get_absolute_url())
    assert "Show 1 photo from photos.example" in page.text
    assert ("1.jpg" in page.text, get_image_origins(page)) == (False, [])
    page = client.get(hotel.get_absolute_url(), {"photos": 1})
    assert ("1.jpg" in page.text, get_image_origins(page)) == (True, ["https://photos.example"])
    assert "javascript:" not in page.text


def test_first_party_photos_load_by_default(hotel, client, settings, monkeypatch):
    monkeypatch.setenv("INNKLING_PHOTO_HOSTS", "Photos.example")
    site_settings = runpy.run_path(settings.PACKAGE_DIR / "settings.py")
    settings.PHOTO_HOSTS = site_settings["PHOTO_HOSTS"]
    settings.SECURE_CSP = site_settings["SECURE_CSP"]
    for path in (hotel.get_absolute_url(), "/destinations/paris/?name=inn"):
        page = client.get(path)
        assert ("1.jpg" in page.text, get_image_origins(page)) == (True, ["photos.example"])


def test_visitor_lists_show_first_party_photos(hotel, browser, settings):
    browser.get(hotel.get_absolute_url())
    browser.post(f"{hotel.get_absolute_url()}mark/", {"do": "compare"})
    for hosts in ([], ["photos.example"]):
        settings.PHOTO_HOSTS = hosts
        for path in ("/compare/", "/taste/", "/saved/"):
            assert ("1.jpg" in browser.get(path).text) == bool(hosts)


def test_tiles_are_allowed_only_once_the_map_is_open(hotel, client, settings):
    settings.MAP_TILES = "https://{s}.tiles.example/{z}/{x}/{y}.png"
    assert get_image_origins(client.get(hotel.get_absolute_url())) == []
    for path in hotel.get_absolute_url(), "/destinations/paris/":
        map_page = client.get(path, {"view": "map"})
        assert get_image_origins(map_page) == ["https://*.tiles.example"]
        assert map_page["Content-Security-Policy"].startswith(
            "default-src 'none'; script-src 'self'"
        )
