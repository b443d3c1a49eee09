"""The admin's guards against harmful edits, and its searches."""

import html

import pytest
from django.contrib.auth.models import Permission

from hotels.catalogue import HOTELS
from hotels.models import Attribute, Destination, Hotel, Landmark, RoomType
from recommender.host import get_blocked_keys
from recommender.models import Event, Rule, Slate, Visitor
from tests.support.factories import create_destination


def get_change_url(row):
    return f"/admin/{row._meta.app_label}/{row._meta.model_name}/{row.pk}/change/"


def open_form(client, row):
    """Open the form of `row`, and return a function that submits it and returns its errors."""
    form = client.get(get_change_url(row)).context["adminform"].form
    data = {field.name: field.value() for field in form if field.value() is not None}

    def submit(**changes):
        response = client.post(get_change_url(row), data | changes)
        return {} if response.status_code == 302 else response.context["adminform"].form.errors

    return submit


def search_rows(client, path, query):
    return list(client.get(f"/admin/{path}/", {"q": query}).context["cl"].result_list)


@pytest.fixture
def hotel(db):
    return create_destination("Lyon", 4).hotels.earliest("pk")


@pytest.fixture
def editable_rows(hotel):
    """Return a row of each model, with a colleague's edit of it."""
    city = hotel.destination
    room = RoomType.objects.create(hotel=city.hotels.latest("pk"), code="a", name="A", capacity=2)
    landmark = Landmark.objects.create(name="Quay", destination=city, latitude=1, longitude=1)
    attribute = Attribute.objects.create(key="chain", kind="label", title="Chain")
    rows = dict.fromkeys([hotel, room, attribute], ("retired", True))
    return rows | {city: ("country", "FR"), landmark: ("latitude", 2)}


def test_stale_form_is_rejected(admin_client, editable_rows):
    for row, (field, value) in editable_rows.items():
        submit = open_form(admin_client, row)
        type(row).objects.filter(pk=row.pk).update(**{field: value})
        assert f"opened the form: {field.title()}." in submit()["__all__"][0]
        row.refresh_from_db()
        assert getattr(row, field) == value


def test_repeated_submission_is_not_stale(admin_client, hotel):
    submit = open_form(admin_client, hotel)
    assert (submit(name="Orme"), submit(name="Orme")) == ({}, {})


def test_viewer_can_open_every_form(client, django_user_model, editable_rows):
    viewer = django_user_model.objects.create(username="viewer", is_staff=True)
    viewer.user_permissions.set(Permission.objects.filter(codename__startswith="view_"))
    client.force_login(viewer)
    assert {client.get(get_change_url(row)).status_code for row in editable_rows} == {200}


def test_stored_slug_cannot_change(admin_client, hotel):
    assert not open_form(admin_client, hotel.destination)(slug="lyons", name="Lyons")
    assert Destination.objects.values_list("slug", "name").get() == ("lyon", "Lyons")


def test_prices_are_relabelled_only_on_request(admin_client, hotel):
    submit = open_form(admin_client, hotel.destination)
    assert "need a currency" in submit(currency="", relabel_prices="on")["currency"][0]
    assert "100 EUR would become 100 USD" in submit(currency="USD")["currency"][0]
    leeds = create_destination("Leeds", 1, currency="GBP")
    assert list(open_form(admin_client, hotel)(destination=leeds.pk)) == ["destination"]
    room = RoomType.objects.create(hotel=hotel, code="a", name="A", capacity=2, price=80)
    assert list(open_form(admin_client, room)(hotel=leeds.hotels.get().pk)) == ["hotel"]
    assert not submit(currency="USD", relabel_prices="on")
    assert Destination.objects.get(slug="lyon").currency == "USD"


@pytest.mark.parametrize("query", ["etoile", "ÉTOILE", "l'étoile", "évora", "ΆΛΦΑ", "(b+b)"])
def test_search_ignores_case_and_accents(admin_client, hotel, query):
    name = "L’Étoile E\u0301vora Αλφα (B+B)"
    Hotel.objects.filter(pk=hotel.pk).update(name=name)
    city = Destination.objects.create(name=name, slug="x")
    assert search_rows(admin_client, "hotels/hotel", query) == [hotel]
    assert search_rows(admin_client, "hotels/destination", query) == [city]


def test_namesakes_have_distinct_labels(admin_client, hotel):
    Destination.objects.create(name="Lyon", slug="lyon-us", country="US")
    query = {"app_label": "hotels", "model_name": "hotel", "field_name": "destination"}
    results = admin_client.get("/admin/autocomplete/", query).json()["results"]
    assert {result["text"] for result in results} == {"Lyon", "Lyon (US, lyon-us)"}


@pytest.fixture
def event(browser):
    """Return a click on a hotel that has an unknown capacity, and has since been retired."""
    Hotel.objects.update(max_guests=None)
    HOTELS.changed()
    browser.get(Destination.objects.get().get_absolute_url())
    slate = Slate.objects.earliest("created_at")
    Hotel.objects.filter(pk=slate.items[0]).update(name="Étoile", retired=True)
    return Event.objects.create(
        visitor=slate.visitor, slate=slate, catalogue="hotels", type="click", item=slate.items[0]
    )


def test_retired_hotel_is_named_and_linked(event, admin_client):
    link = f'<a href="/admin/hotels/hotel/{event.item}/change/">Étoile (no longer on offer)</a>'
    urls = "/admin/recommender/event/", *map(get_change_url, [event, event.visitor, event.slate])
    for url in urls:
        page = admin_client.get(url)
        assert link in html.unescape(page.text), url
    index = page.context["features"].index("Max guests")
    assert {row["values"][index] for row in page.context["rows"]} == {"unknown"}


def test_guest_is_found_by_code_slate_hotel_or_username(event, browser, admin_client, admin_user):
    visitor = event.visitor
    other = Visitor.objects.create(token_hash="0" * 64, user=admin_user)
    assert visitor.support_code in browser.get("/privacy/").text
    for query in visitor.support_code, event.slate_id.hex[:8], str(event.slate), "etoile":
        assert search_rows(admin_client, "recommender/visitor", query) == [visitor]
    assert search_rows(admin_client, "recommender/visitor", "DMI") == [other]
    assert search_rows(admin_client, "recommender/event", "etoile") == [event]
    assert search_rows(admin_client, "recommender/slate", event.slate_id.hex[:8]) == [event.slate]
    changelist = admin_client.get("/admin/recommender/visitor/").context["cl"]
    last_visits = map(changelist.model_admin.get_last_visit, changelist.result_list)
    assert list(last_visits) == [None, event.created_at]


@pytest.mark.parametrize("query", [{}, {"guests": 1}])
@pytest.mark.parametrize(("scope", "region_count"), [("", 3), ("lyon", 4)])
def test_block_applies_to_its_scope_and_to_home_page_counts(
    client, hotel, query, scope, region_count
):
    city = hotel.destination
    city.region = Destination.objects.create(name="Rhône", slug="rhone", currency="EUR")
    city.save()
    Rule.objects.create(catalogue="hotels", action="block", item=hotel.pk, scope=scope)
    tiles = client.get("/", query).context["tiles"]
    counts = {summary.destination.slug: summary.hotel_count for summary, *_ in tiles}
    assert counts == {"lyon": 3, "rhone": region_count}
    assert len(get_blocked_keys(HOTELS, "rhone")) == 4 - region_count
