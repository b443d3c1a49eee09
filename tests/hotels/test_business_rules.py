"""The effect of pins, boosts and blocks on served lists."""

from datetime import timedelta
from decimal import Decimal
from functools import partial
from unittest.mock import patch

import pytest
from django.utils import timezone

from hotels.catalogue import HOTELS
from hotels.models import Destination, Hotel, Rate
from recommender.candidates import assignment
from recommender.candidates.context import get_serving_context
from recommender.engine.taste.strategy import TasteStrategy
from recommender.learning import populations, posteriors
from recommender.models import (
    Constraint,
    CoViewedItems,
    Event,
    Experiment,
    Population,
    Rule,
    Slate,
    Visitor,
)
from recommender.tracking import history
from tests.support.factories import create_destination, parse_hotel_ids, parse_hotel_links

SEARCH_URL = "/destinations/paris/"
DAY = timedelta(days=1)


def create_rule(action, hotel, **fields):
    return Rule.objects.create(catalogue="hotels", action=action, item=str(hotel), **fields)


def get_slate_ids(visitor_client, **search):
    """Return a slate's hotel ids. An empty `destination` searches all destinations."""
    search = {name: value for name, value in ({"destination": "paris"} | search).items() if value}
    return [hotel["id"] for hotel in visitor_client.get_slate(**search)[1]]


def get_result_ids(visitor_client, **search):
    page = visitor_client.get("hotels/", **{"destination": "paris", "sort": "best"} | search)
    return [hotel["id"] for hotel in page.json()["results"]]


@pytest.fixture
def paris(db):
    region = Destination.objects.create(name="Ile", slug="ile", currency="EUR")
    return create_destination("Paris", 60, region=region)


@pytest.fixture
def lowest_ranked_id(visitor_client):
    """Return the id of the hotel that ranks last for a cold-start visitor."""
    return get_result_ids(visitor_client, page=3)[-1]


@pytest.mark.parametrize("has_consent", [False, True])
def test_pinned_hotel_is_at_its_position_and_is_the_only_one_flagged(
    client, lowest_ranked_id, has_consent
):
    browser = client
    if has_consent:
        browser.post("/privacy/agree/")
    assert "flag promoted" not in browser.get(SEARCH_URL, {"sort": "best"}).text
    create_rule("pin", lowest_ranked_id, scope="paris", position=3)
    page = browser.get(SEARCH_URL, {"sort": "best"})
    assert (
        parse_hotel_ids(page, "picks").index(lowest_ranked_id)
        == parse_hotel_ids(page, "results").index(lowest_ranked_id)
        == 2
    )
    promoted_cards = [card for card in page.text.split("<li") if "flag promoted" in card]
    assert [f"/hotels/{lowest_ranked_id}/" in card for card in promoted_cards] == [True, True]


def test_api_flags_a_promoted_hotel(visitor_client, lowest_ranked_id):
    create_rule("pin", lowest_ranked_id, position=2)
    for entries in (
        visitor_client.post("slates/", destination="paris").json()["items"],
        visitor_client.post(
            "rankings/", hotels=[lowest_ranked_id, *get_result_ids(visitor_client)[2:9]]
        ).json()["items"],
        visitor_client.get("hotels/", destination="paris", sort="best").json()["results"],
    ):
        assert [position for position, entry in enumerate(entries, 1) if entry.get("promoted")] == [
            2
        ]


def test_boost_divides_the_rank(visitor_client):
    fortieth_id = get_result_ids(visitor_client, page=2)[-1]
    create_rule("boost", fortieth_id, factor=10)
    assert get_result_ids(visitor_client).index(fortieth_id) == 3


@pytest.mark.parametrize("action", ["pin", "boost"])
def test_promotion_respects_filters_availability_dismissals_and_sorts(
    visitor_client, browser, lowest_ranked_id, action
):
    night = timezone.now().date() + 30 * DAY
    Rate.objects.create(hotel_id=lowest_ranked_id, night=night, price=None)
    Hotel.objects.filter(pk=lowest_ranked_id).update(price=5000, max_guests=1, amenities=[])
    HOTELS.changed()
    create_rule(action, lowest_ranked_id, factor=1000)
    assert get_slate_ids(visitor_client)[0] == get_result_ids(visitor_client)[0] == lowest_ranked_id
    dates = {"check_in": str(night), "check_out": str(night + DAY)}
    for search in ({"max_price": 4999}, {"guests": 2}, {"amenities": "wifi"}, dates):
        assert lowest_ranked_id not in get_slate_ids(visitor_client, **search) + get_result_ids(
            visitor_client, **search
        )
        page = browser.get(SEARCH_URL, search)
        assert parse_hotel_ids(page, "picks")
        assert lowest_ranked_id not in parse_hotel_ids(page, "picks") + parse_hotel_ids(
            page, "results"
        )
    ranking = visitor_client.post(
        "rankings/", hotels=[lowest_ranked_id, lowest_ranked_id - 1], **dates
    ).json()["items"]
    assert [entry["hotel"]["id"] for entry in ranking] == [lowest_ranked_id - 1]
    assert lowest_ranked_id not in get_result_ids(visitor_client, sort="price")
    visitor_client.post("events/", type="dismiss", hotel=lowest_ranked_id)
    assert lowest_ranked_id not in get_slate_ids(visitor_client) + get_result_ids(
        visitor_client, sorting=1
    )


def test_rule_applies_only_to_its_scope(visitor_client, lowest_ranked_id):
    create_destination("Lyon", 20)
    create_rule("pin", lowest_ranked_id, scope="paris")
    assert lowest_ranked_id in get_slate_ids(visitor_client)
    for other_scope in ("lyon", "ile", ""):
        assert lowest_ranked_id not in get_slate_ids(visitor_client, destination=other_scope)
    create_rule("pin", lowest_ranked_id)
    assert lowest_ranked_id in get_slate_ids(visitor_client, destination="")
    assert lowest_ranked_id not in get_slate_ids(visitor_client, destination="lyon")


def test_rule_starts_and_ends_without_a_job(browser, lowest_ranked_id, monkeypatch):
    now, minute = timezone.now(), timedelta(minutes=1)
    create_rule("pin", lowest_ranked_id, starts_at=now + minute, ends_at=now + 2 * minute)
    for minutes, is_pinned in [(0, False), (1, True), (2, False)]:
        monkeypatch.setattr(timezone, "now", lambda minutes=minutes: now + minutes * minute)
        page = browser.get(SEARCH_URL, {"sort": "best"})
        assert (
            lowest_ranked_id in parse_hotel_ids(page, "picks"),
            lowest_ranked_id in parse_hotel_ids(page, "results"),
        ) == (is_pinned, is_pinned)


@pytest.mark.parametrize("scope", ["", "paris"])
def test_block_applies_to_every_list_including_cached_ones(browser, visitor_client, scope):
    first_id = Hotel.objects.earliest("pk").pk
    max_price = Hotel.objects.order_by("price")[2].price - Decimal("0.01")
    CoViewedItems.objects.create(catalogue="hotels", item=str(first_id), keys=[str(first_id + 1)])

    def get_all_lists():
        search = browser.get(SEARCH_URL, {"sort": "best", "max_price": max_price})
        hotel = browser.get(f"/hotels/{first_id}/")
        similar = visitor_client.get(f"hotels/{first_id}/similar/").json()["results"]
        ranking = visitor_client.post("rankings/", hotels=[first_id + 2, first_id + 3]).json()[
            "items"
        ]
        return [
            *(parse_hotel_ids(search, section) for section in ("picks", "results", "near")),
            *(parse_hotel_ids(hotel, section) for section in ("similar", "also-viewed")),
            *(get_result_ids(visitor_client, sort=sort) for sort in ("best", "price", "rating")),
            [entry.get("hotel", entry)["id"] for entry in similar],
            [entry["hotel"]["id"] for entry in ranking],
            *(get_slate_ids(visitor_client, destination=scope) for scope in ("paris", "ile", "")),
        ]

    get_all_lists()  # The first view of the hotel page records a click, which changes the lists.
    before = get_all_lists()
    assert all(before)
    blocked = {hotel_ids[0] for hotel_ids in before}
    for hotel in blocked:
        create_rule("block", hotel, scope=scope)
        create_rule("pin", hotel)
    expected = [False] * len(before)
    # A city's block applies to neither its region's slate nor the unscoped one.
    expected[-2:] = [bool(scope)] * 2
    assert [not blocked.isdisjoint(hotel_ids) for hotel_ids in get_all_lists()] == expected


@pytest.mark.parametrize("section", ["picks", "results"])
def test_click_on_a_promoted_hotel_is_excluded_from_training(browser, lowest_ranked_id, section):
    create_rule("pin", lowest_ranked_id)
    promoted, organic_url, *_ = dict.fromkeys(
        parse_hotel_links(browser.get(SEARCH_URL, {"sort": "best"}), section)
    )
    browser.get(promoted)
    browser.get(f"/hotels/{lowest_ranked_id}/")
    visitor = Visitor.objects.get(revision=1)
    posteriors.update_posterior(visitor.pk)
    assert not history.load_choices(visitor.pk, get_serving_context(HOTELS, "paris"))
    assert not Constraint.objects.exists()

    browser.get(organic_url)
    (choice,) = history.load_choices(visitor.pk, get_serving_context(HOTELS, "paris"))
    assert str(lowest_ranked_id) not in choice.shown_items.keys


def test_promoted_hotel_is_excluded_from_population_fits(visitor_client, lowest_ranked_id):
    create_rule("pin", lowest_ranked_id)
    for _ in range(6):
        slate, hotels = visitor_client.consent().get_slate(destination="paris")
        for hotel in hotels[:3]:
            visitor_client.click(slate, hotel)
        visitor_client.click(slate, hotels[0], type="save")
        visitor_client.click(None, hotels[0])
        visitor_client.click(None, hotels[0], type="rating", rating=10)
        slate, hotels = visitor_client.consent().get_slate(destination="paris", min_price=150)
        visitor_client.click(slate, hotels[-1])
    assert Event.objects.filter(item=str(lowest_ranked_id)).count() == 24

    Experiment.objects.create(catalogue="hotels", arm_a="popular", arm_b="item_knn")
    # This few visitors cannot change the clusters or item biases, so inspect the fit's input.
    with patch.object(TasteStrategy, "fit", return_value=None) as fit:
        populations.fit_population(HOTELS)
    choices = [choice for visitor in fit.call_args.args[0] for choice in visitor.choices]
    fitted = dict(Population.objects.values_list("strategy", "parameters"))
    for trained_keys in (
        [key for choice in choices for key in (*choice.shown_items.keys, *choice.ratings)],
        fitted["popular"]["lifts"],
        fitted["item_knn"]["crowd"]["keys"],
        CoViewedItems.objects.values_list("item", flat=True),
    ):
        assert trained_keys
        assert str(lowest_ranked_id) not in trained_keys


def test_rule_written_by_another_process_takes_effect(visitor_client, lowest_ranked_id):
    """Bypass the writer's cache, so that only the database can signal the change."""
    assert lowest_ranked_id not in get_slate_ids(visitor_client)
    for change, is_pinned in [
        (partial(create_rule, "pin", lowest_ranked_id), True),
        (Rule.objects.all().delete, False),
    ]:
        with patch.object(assignment, "_serving_configs", {}):
            change()
        assert (lowest_ranked_id in get_slate_ids(visitor_client)) == is_pinned


@pytest.mark.parametrize("design", ["ab", "interleaving"])
def test_rules_apply_during_an_experiment(visitor_client, lowest_ranked_id, design):
    arms = {"arm_a": "sort:price", "arm_b": "sort:-price"}
    Experiment.objects.create(catalogue="hotels", design=design, **arms)
    blocked = next(hotel for hotel in get_slate_ids(visitor_client) if hotel != lowest_ranked_id)
    create_rule("block", blocked)
    create_rule("pin", lowest_ranked_id, position=2)
    hotel_ids = get_slate_ids(visitor_client)
    assert (len(hotel_ids), hotel_ids[1], blocked in hotel_ids) == (7, lowest_ranked_id, False)
    assert Slate.objects.latest("created_at").teams[1:2] == ("" if design == "ab" else "-")


@pytest.mark.parametrize(
    ("zone", "field", "day"),
    [("America/Chicago", "ends_at", "9999-12-31"), ("Asia/Tokyo", "starts_at", "0001-01-01")],
)
def test_out_of_range_date_is_rejected(visitor_client, admin_client, settings, zone, field, day):
    settings.TIME_ZONE = zone
    form = {"action": "pin", "position": 1, "factor": 10, "starts_at_0": "2020-01-01"}
    form |= {"starts_at_1": "00:00", f"{field}_0": day}
    form[f"{field}_1"] = "23:00" if field == "ends_at" else "00:00"
    url = f"/admin/recommender/rule/add/?catalogue=hotels&item={Hotel.objects.first().pk}"
    page = admin_client.post(url, form)
    assert len(get_slate_ids(visitor_client)) == 7
    assert "year from 2000 to 2999" in page.text
