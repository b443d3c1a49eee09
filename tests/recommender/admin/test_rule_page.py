import html
import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from hotels.models import Destination, Hotel
from recommender.models import Rule
from tests.bookshop.models import Book
from tests.support.factories import create_destination

LIST_URL = "/admin/recommender/rule/"


def build_datetime_fields(name, days):
    timestamp = timezone.now() + timedelta(days=days)
    return {f"{name}_0": f"{timestamp:%Y-%m-%d}", f"{name}_1": f"{timestamp:%H:%M:%S}"}


@pytest.fixture
def hotel(db):
    return create_destination("Paris", 20).hotels.earliest("pk")


def get_add_url(item, catalogue="hotels"):
    return f"{LIST_URL}add/?catalogue={catalogue}&item={item}"


def get_add_links(page):
    """Return the page's links to the add-rule form."""
    return [
        html.unescape(link) for link in re.findall(r'href="([^"]*\?catalogue=[^"]+)"', page.text)
    ]


@pytest.fixture
def submit_rule(hotel, admin_client):
    """Return a function that posts the rule form and returns its errors."""

    def submit_rule(url=None, item=hotel.pk, **changes):
        form = {"scope": "paris", "action": "pin", "position": 1, "factor": 10}
        page = admin_client.post(
            url or get_add_url(item), form | build_datetime_fields("starts_at", -9) | changes
        )
        return {} if page.status_code == 302 else page.context["adminform"].form.errors

    return submit_rule


def test_item_is_found_by_name_and_its_scopes_are_offered(hotel, submit_rule, admin_client):
    region = Destination.objects.create(name="Île", slug="ile", currency="EUR")
    Destination.objects.filter(slug="paris").update(region=region)
    Hotel.objects.filter(pk__in=[hotel.pk, hotel.pk + 1]).update(name="<b>Quartz</b>")
    Hotel.objects.filter(pk=hotel.pk + 1).update(retired=True)
    search_response = admin_client.get(f"{LIST_URL}add/", {"q": "quartz"})
    (link,) = get_add_links(search_response)
    page = admin_client.get(f"{LIST_URL}add/{link}")
    assert all("&lt;b&gt;Quartz" in response.text for response in (search_response, page))
    scope = page.context["adminform"].form["scope"]
    assert scope.field.choices == [("paris", "Paris"), ("ile", "Île"), ("", "Everywhere")]
    assert scope.value() == "paris"
    assert not submit_rule(f"{LIST_URL}add/{link}", scope="ile")
    assert Rule.objects.values_list("item", "scope").get() == (str(hotel.pk), "ile")


def test_rule_links_and_item_search_require_permissions(hotel, client, django_user_model):
    staff = django_user_model.objects.create(username="staff", is_staff=True)
    client.force_login(staff)

    def get_pages(*codenames):
        staff.user_permissions.set(Permission.objects.filter(codename__in=codenames))
        return client.get("/admin/hotels/hotel/"), client.get(f"{LIST_URL}add/", {"q": hotel.name})

    hotels, search = get_pages("view_hotel")
    assert (get_add_links(hotels), search.status_code) == ([], 403)
    assert not get_add_links(get_pages("add_rule")[1])
    hotels, search = get_pages("add_rule", "view_hotel")
    assert get_add_url(hotel.pk) in get_add_links(hotels)
    assert get_add_links(search)


def test_viewer_sees_the_title_and_cannot_end_a_rule(submit_rule, hotel, client, django_user_model):
    submit_rule()
    viewer = django_user_model.objects.create(username="viewer", is_staff=True)
    viewer.user_permissions.add(Permission.objects.get(codename="view_rule"))
    client.force_login(viewer)
    rule = Rule.objects.get()
    assert hotel.name in html.unescape(client.get(f"{LIST_URL}{rule.pk}/change/").text)
    client.post(LIST_URL, {"action": "end_rules", "_selected_action": rule.pk})
    assert Rule.objects.get().ends_at is None


def test_invalid_query_string_falls_back_to_the_item_search(hotel, admin_client):
    queries = ["catalogue=x&item=1", "catalogue=hotels&item=%00", "item=x", "q=%00", "q=%22"]
    for url in [*(f"{LIST_URL}add/?{query}" for query in queries), get_add_url(10**30)]:
        assert "is the rule for?" in admin_client.post(url, {"action": "block"}).text
    assert admin_client.get(f"{get_add_url(hotel.pk)}&starts_at=soon").status_code == 200


def test_each_invalid_value_is_reported_on_its_field(submit_rule):
    create_destination("Lyon", 2)
    for field, changes in [
        ("action", {"action": "hide"}),
        ("scope", {"scope": "atlantis"}),
        ("scope", {"scope": "lyon"}),
        ("position", {"position": 0}),
        ("factor", {"factor": 1}),
        ("ends_at", build_datetime_fields("starts_at", 5) | build_datetime_fields("ends_at", 4)),
        ("ends_at", build_datetime_fields("ends_at", -1)),
    ]:
        assert list(submit_rule(**changes)) == [field]
    assert not Rule.objects.exists()


def test_block_is_global_unless_it_is_limited(submit_rule):
    assert not submit_rule(action="block")
    assert not submit_rule(action="block", block_scope="paris")
    assert list(Rule.objects.order_by("pk").values_list("scope", flat=True)) == ["", "paris"]


@pytest.mark.parametrize("scopes", [("", ""), ("", "paris"), ("paris", "")])
def test_global_pin_conflicts_only_where_the_items_share_a_list(submit_rule, hotel, scopes):
    assert not submit_rule(scope=scopes[0])
    assert hotel.name in submit_rule(item=hotel.pk + 1, scope=scopes[1])["position"][0]
    assert not submit_rule(item=create_destination("Lyon", 2).hotels.first().pk, scope="")


def test_rule_for_a_deleted_retired_or_moved_hotel_has_no_effect(submit_rule, hotel, admin_client):
    for offset in range(4):
        submit_rule(item=hotel.pk + offset, action="boost")
    Hotel.objects.filter(pk=hotel.pk + 1).delete()
    Hotel.objects.filter(pk=hotel.pk + 2).update(retired=True)
    Hotel.objects.filter(pk=hotel.pk + 3).update(destination=create_destination("Lyon", 2))
    rules = sorted(admin_client.get(LIST_URL).context["cl"].result_list, key=lambda rule: rule.pk)
    assert [rule.state for rule in rules] == ["In force", *["No effect"] * 3]


def test_overlapping_pins_at_one_position_are_rejected(submit_rule, hotel):
    assert not submit_rule(**build_datetime_fields("ends_at", 2))
    assert hotel.name in submit_rule(item=hotel.pk + 1)["position"][0]
    assert not submit_rule(item=hotel.pk + 1, **build_datetime_fields("starts_at", 3))
    assert not submit_rule(item=hotel.pk + 2, position=2)


def test_catalogue_without_scopes_or_admin_is_supported(submit_rule, admin_client):
    book = Book.objects.create().pk
    (link,) = get_add_links(admin_client.get(f"{LIST_URL}add/", {"q": book}))
    assert "scope" in submit_rule(f"{LIST_URL}add/{link}")
    assert not submit_rule(f"{LIST_URL}add/{link}", scope="")
    assert Rule.objects.values_list("catalogue", "item").get() == ("books", str(book))


def test_change_list_shows_the_state_and_searches_titles(submit_rule, hotel, admin_client):
    def get_states(**query):
        return [rule.state for rule in admin_client.get(LIST_URL, query).context["cl"].result_list]

    submit_rule()
    submit_rule(item=hotel.pk + 1, action="boost", **build_datetime_fields("starts_at", 1))
    assert get_states() == ["Scheduled", "In force"]
    assert get_states(q=hotel.name.upper()) == get_states(state="In force") == ["In force"]
    rule_ids = list(Rule.objects.values_list("pk", flat=True))
    admin_client.post(LIST_URL, {"action": "end_rules", "_selected_action": rule_ids})
    assert get_states() == ["Ended", "Ended"]


def test_rule_for_a_retired_hotel_can_be_ended(submit_rule, hotel, admin_client):
    submit_rule()
    hotel.retired = True
    hotel.save()
    assert "no longer on offer" in admin_client.get(LIST_URL).text
    assert not submit_rule(
        f"{LIST_URL}{Rule.objects.get().pk}/change/", **build_datetime_fields("ends_at", -1)
    )
    assert Rule.objects.get().scope == "paris"


def test_query_count_is_independent_of_rule_and_match_counts(submit_rule, hotel, admin_client):
    counts = []
    for number in range(3):
        submit_rule(item=hotel.pk + number, action="block")
        Hotel.objects.filter(pk=hotel.pk + number).update(name="Quartz")
        with CaptureQueriesContext(connection) as queries:
            admin_client.get(LIST_URL, {"q": "quartz"})
            assert (
                len(get_add_links(admin_client.get(f"{LIST_URL}add/", {"q": "quartz"})))
                == number + 1
            )
        counts.append(len(queries))
    assert counts[1] == counts[2]
