"""Packages on the hotel catalogue, from the request to retention."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from uuid import uuid4

import pytest
from django.utils import timezone

from hotels.catalogue import HOTELS
from hotels.models import Hotel
from recommender.engine.packages.aggregates import fit_term_weights
from recommender.host import (
    Refusal,
    Search,
    Slot,
    create_visitor,
    erase_visitor,
    export_visitor,
    items_with,
    merge_into_account,
    recommend_packages,
    record_event,
    record_package_event,
)
from recommender.learning.posteriors import update_posterior
from recommender.maintenance.retention import apply_retention
from recommender.models import Event, PackageEvent, PackageSlate, Rule
from recommender.reporting.rollup import refresh_totals
from recommender.tracking.controls import reset_visitor
from recommender.tracking.packages import load_package_choices
from tests.support.factories import create_destination

PARIS, ROME = Search("paris"), Search("rome")
SLOTS = [
    Slot(HOTELS, PARIS, 3, rating_feature="rating", name="First leg"),
    Slot(HOTELS, ROME, 2, rating_feature="rating"),
]


@pytest.fixture
def visitor(db):
    create_destination("Paris", 60)
    create_destination("Rome", 60, seed=2)
    return create_visitor("test")[0]


def get_keys(result, slot_index=0):
    return [package.items[slot_index].key for package in result.packages]


def test_packages_obey_the_limit_and_filters_and_have_true_reasons(visitor):
    slots = [replace(SLOTS[0], search=Search("paris", at_least={"stars": 3})), SLOTS[1]]
    packages = recommend_packages(visitor, slots, 700).packages
    assert len({tuple(item.key for item in package.items) for package in packages}) == 5
    for package in packages:
        hotels = [Hotel.objects.get(pk=item.key) for item in package.items]
        assert [hotel.destination.slug for hotel in hotels] == ["paris", "rome"]
        assert hotels[0].stars >= 3
        assert float(package.total) == pytest.approx(3 * hotels[0].price + 2 * hotels[1].price)
        assert package.total == 700 - package.remaining <= 700
        others = [other for other in packages if other is not package]
        assert package.reasons
        for reason in package.reasons:
            if (index := reason.slot_index) is None:
                assert reason.amount == min(other.total for other in others) - package.total
            else:
                extra = package.items[index].cost - sum(o.items[index].cost for o in others) / 4
                expected = extra if reason.kind == "spends" else -extra
                assert abs(reason.amount - expected) <= Decimal("0.005")


def test_minimum_total_is_the_exact_boundary(visitor):
    slots = [replace(slot, cost_multiplier=Decimal("1.0837")) for slot in SLOTS]
    result = recommend_packages(visitor, slots, 1)
    assert (result.slate, result.packages, result.empty_slot_indices) == (None, [], [])
    assert not recommend_packages(None, slots, result.min_total - Decimal("0.001")).packages
    packages = recommend_packages(None, slots, result.min_total).packages
    assert {package.total for package in packages} == {result.min_total}


def test_locked_excluded_dismissed_and_blocked_items(visitor):
    first, second = recommend_packages(visitor, SLOTS, 900).packages[0].items
    slots = [replace(SLOTS[0], locked_key=first.key), replace(SLOTS[1], excluded_keys=[second.key])]
    result = recommend_packages(visitor, slots, 900)
    assert get_keys(result) == [first.key] * 5
    assert second.key not in get_keys(result, 1)
    record_event(HOTELS, visitor, "dismiss", first.key)
    Rule.objects.create(catalogue=HOTELS.name, action="block", item=second.key)
    slots[1] = replace(SLOTS[1], locked_key=second.key, is_optional=True)
    result = recommend_packages(visitor, slots, 900)
    assert (result.packages, result.min_total, result.empty_slot_indices) == ([], None, [0, 1])


def test_occasion_sets_prices_and_availability(visitor, monkeypatch):
    key, *other_keys = map(str, Hotel.objects.values_list("pk", flat=True))
    quotes = dict.fromkeys(other_keys) | {key: {"price": 19.99}}
    monkeypatch.setattr(HOTELS, "quotes", lambda scope, occasion: quotes)
    scope = HOTELS.scope_of(key)
    result = recommend_packages(
        None, [Slot(HOTELS, Search(scope, occasion={"guests": "2"}), 3)], 60
    )
    assert [(p.items[0].key, p.total) for p in result.packages] == [(key, Decimal("59.97"))]


def test_optional_slot_is_filled_only_if_affordable(visitor):
    slots = [SLOTS[0], replace(SLOTS[1], is_optional=True)]
    min_total = recommend_packages(None, slots[:1], 0).min_total
    result = recommend_packages(visitor, slots, min_total)
    assert result.packages[0].items[1] is None
    assert record_package_event(visitor, result.slate, "open", 1).keys() == {0}
    assert recommend_packages(visitor, slots, 5000).packages[0].items[1]


def test_alternative_searches_use_their_multipliers_and_combinations(visitor):
    slot = Slot(HOTELS, [PARIS, ROME])
    result = recommend_packages(visitor, [replace(slot, cost_multiplier=[1000, 1])], 300)
    assert {HOTELS.scope_of(key) for key in get_keys(result)} == {"rome"}
    result = recommend_packages(visitor, [slot, slot], 600, 10, combinations=[(0, 1), (1, 0)])
    routes = {tuple(HOTELS.scope_of(item.key) for item in p.items) for p in result.packages}
    assert routes == {("paris", "rome"), ("rome", "paris")}


@pytest.mark.parametrize(
    ("field", "arguments"),
    [
        ("slots", {"slots": []}),
        ("slots", {"slots": SLOTS * 9}),
        ("slots", {"slots": [Slot(HOTELS, [])]}),
        ("slots", {"slots": [Slot(HOTELS, PARIS, 0)]}),
        ("slots", {"slots": [Slot(HOTELS, PARIS, cost_multiplier=[1, 2])]}),
        ("slots", {"slots": [Slot(HOTELS, PARIS, cost_feature="amenities")]}),
        ("size", {"size": 11}),
        ("limit", {"limit": Decimal("NaN")}),
        ("limit", {"limit": -1}),
        ("precision", {"precision": Decimal(0)}),
        ("combinations", {"combinations": [(0, 1)]}),
    ],
)
def test_invalid_request_names_the_field(visitor, field, arguments):
    with pytest.raises(Refusal) as error:
        recommend_packages(visitor, **{"slots": SLOTS, "limit": 900} | arguments)
    assert error.value.field == field


def test_events_are_idempotent_evidence_for_the_items(visitor):
    result = recommend_packages(visitor, SLOTS, 900)
    first, second = (item.key for item in result.packages[1].items)
    for event_type, slot_index, expected_keys in [
        ("lock", 0, {first}),
        ("open", None, {first, second}),
        ("swap", 0, {second}),
    ]:
        for _ in range(2):
            record_package_event(visitor, result.slate, event_type, 2, slot_index)
            assert set(items_with(HOTELS, visitor, "click")) == expected_keys
    events = record_package_event(visitor, result.slate, "book", 2, 1)
    assert (events[1].type, events[1].slate_id) == ("book_click", result.packages[1].items[1].slate)
    assert (PackageEvent.objects.count(), Event.objects.count()) == (4, 3)
    assert [choice[2:] for choice in load_package_choices(visitor)] == [(1, 3)]
    update_posterior(visitor.pk)
    assert visitor.constraints.exists()


def test_invalid_event_records_nothing(visitor):
    slate_id = recommend_packages(visitor, SLOTS, 900).slate
    for field, *arguments in [
        ("slate", create_visitor("test")[0], slate_id, "open", 1),
        ("slate", visitor, uuid4(), "open", 1),
        ("type", visitor, slate_id, "click", 1),
        ("position", visitor, slate_id, "open", 0),
        ("slot", visitor, slate_id, "lock", 1),
        ("slot", visitor, slate_id, "book", 1, 2),
    ]:
        with pytest.raises(Refusal) as error:
            record_package_event(*arguments)
        assert error.value.field == field
    assert not (PackageEvent.objects.exists())
    assert not (Event.objects.exists())


def test_opening_the_cheapest_packages_teaches_a_lower_total(visitor):
    totals = []
    for _ in range(8):
        result = recommend_packages(visitor, SLOTS, 1500)
        totals.append(sum(package.total for package in result.packages))
        cheapest = min(result.packages, key=lambda package: package.total)
        record_package_event(visitor, result.slate, "open", cheapest.position)
    assert fit_term_weights(load_package_choices(visitor))[0] < -0.3
    assert totals[-1] < totals[0] * Decimal("0.8")


@pytest.fixture
def opened_slate(visitor):
    result = recommend_packages(visitor, SLOTS, 900)
    record_package_event(visitor, result.slate, "open", 2)
    return result


def test_merge_moves_the_slate_and_the_export_holds_it(visitor, opened_slate, admin_user):
    owner, _ = create_visitor("test", admin_user)
    merge_into_account(visitor, admin_user.pk)
    (exported,) = export_visitor(owner)["package_slates"]
    assert exported["id"] == opened_slate.slate
    assert [p["items"][0]["key"] for p in exported["packages"]] == get_keys(opened_slate)
    assert [(event["type"], event["position"]) for event in exported["events"]] == [("open", 2)]
    assert record_package_event(owner, opened_slate.slate, "book", 1).keys() == {0, 1}


def expire_slates(visitor):
    apply_retention()
    assert PackageSlate.objects.exists()
    visitor.package_slates.update(created_at=timezone.now() - timedelta(days=401))
    apply_retention()


@pytest.mark.parametrize("delete", [erase_visitor, reset_visitor, expire_slates])
def test_slates_and_events_are_deleted(visitor, opened_slate, delete):
    delete(visitor)
    assert not (PackageSlate.objects.exists())
    assert not (PackageEvent.objects.exists())


def test_staff_see_and_count_package_slates(opened_slate, admin_client):
    url, item = "/admin/recommender/", opened_slate.packages[1].items[0]
    assert opened_slate.slate.hex[:8] in admin_client.get(f"{url}packageslate/").text
    page = admin_client.get(f"{url}packageslate/{opened_slate.slate}/change/").text
    assert "First leg × 3" in page
    assert '<span class="badge">open</span>' in page
    assert admin_client.get(f"{url}slate/{item.slate}/change/").status_code == 200
    refresh_totals()
    page = admin_client.get(f"{url}dailytotal/").text
    assert "Package slates<strong>1</strong><small>1 with an event, 0 with a book" in page
    assert "Lists shown<strong>2</strong>" in page
