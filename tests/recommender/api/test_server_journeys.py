"""Sequences of rankings, events and imports, as an operator's servers send them."""

import io
from datetime import date, timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from hotels.catalogue import HOTELS
from hotels.importing.exchange_rates import write_exchange_rates
from hotels.models import Destination, ExchangeRate
from recommender.candidates.context import get_catalogue_context
from recommender.experiments.results import refresh_results
from recommender.learning.click_training import fit_site_click_model
from recommender.learning.populations import fit_due_populations
from recommender.learning.posteriors import update_posterior
from recommender.maintenance.retention import apply_retention
from recommender.models import Event, Experiment, Population, Rule, Slate, Visitor
from recommender.tracking.history import load_choices
from recommender.visitors.external import find_external_visitor
from tests.support.factories import ApiClient, create_destination, create_server_client

CANDIDATES = [{"external_id": f"Nice-{index}", "price": 100 + index} for index in range(6)]


@pytest.fixture
def server(db):
    create_destination("Nice", 6)
    return ApiClient(root="/api/v1/server/", token=create_server_client().token)


def request_ranking(server, user="u1", hotels=CANDIDATES):
    response = server.post("rankings/", user=user, hotels=hotels)
    assert response.status_code == 201, response.json()
    return response.json()


def send_events(server, *events, **shared_fields):
    events = [{"user": "u1", **shared_fields, **event} for event in events]
    results = server.post("events/", events=events).json()["results"]
    assert {result["status"] for result in results} == {201}, results


def build_event(event_type, index=0, **fields):
    return {"type": event_type, "external_id": f"Nice-{index}", **fields}


def build_impression(**fields):
    return {"type": "impression", "hotels": CANDIDATES, **fields}


def format_time(**offset):
    return (timezone.now() + timedelta(**offset)).isoformat()


def create_pin(index, **fields):
    (key,) = HOTELS.keys_of_external_ids([f"Nice-{index}"]).values()
    Rule.objects.create(catalogue="hotels", action="pin", item=key, **fields)


def load_user_choices():
    return load_choices(find_external_visitor("u1").pk, get_catalogue_context(HOTELS))


def import_rows(tmp_path, *rows):
    path = tmp_path / "events.csv"
    path.write_text("\n".join(["user,time,type,hotel", *rows]))
    call_command("import_events", path, "--catalogue", "hotels", stdout=io.StringIO())


def start_experiment():
    arguments = "Test", "--catalogue", "hotels", "--metric", "revenue", "--currency", "EUR"
    call_command("start_experiment", *arguments, stdout=io.StringIO())


def test_click_on_a_pinned_item_of_an_impression_teaches_nothing(server):
    create_pin(5)
    list_id = request_ranking(server)["id"]
    send_events(server, build_impression(), build_event("click", 5), list=list_id)
    assert not load_user_choices()


def test_rule_of_the_innermost_scope_applies(server):
    region = Destination.objects.create(name="Riviera", slug="riviera", currency="EUR")
    Destination.objects.filter(slug="nice").update(region=region)
    create_pin(5, scope="elsewhere")
    assert not any(item.get("promoted") for item in request_ranking(server)["items"])
    for scope, position in ("", 3), ("riviera", 2), ("nice", 1):
        create_pin(5, scope=scope, position=position)
        items = request_ranking(server)["items"]
        assert items[position - 1]["external_id"] == "Nice-5"


def test_click_that_predates_its_impression_teaches(server):
    send_events(server, build_event("click", 3), build_impression(), list="L1")
    assert fit_site_click_model(HOTELS).model.list_count == 1
    assert not load_user_choices()[0].candidates.interactions


def test_listless_and_future_events_update_the_posterior(server):
    request_ranking(server)
    events = build_event("booking"), build_event("dismiss", 1), build_event("rating", 2, rating=9)
    send_events(server, *events, build_event("click", 3, time=format_time(hours=20)))
    update_posterior(find_external_visitor("u1").pk)
    assert not Visitor.objects.stale().exists()
    assert request_ranking(server)["fallback"] is None


def test_first_sign_in_keeps_the_experiment_arm(server):
    start_experiment()
    for index in range(12):
        strategy = request_ranking(server, f"guest-{index}")["strategy"]
        server.post("users/merge/", from_user=f"guest-{index}", to_user=index)
        assert request_ranking(server, str(index))["strategy"] == strategy


def test_experiment_counts_revenue_from_the_first_ranking_on(server):
    start_experiment()
    old_booking = build_event("booking", value=900, currency="EUR", time=format_time(hours=-1))
    list_id = request_ranking(server)["id"]
    send_events(server, build_impression(list=list_id, time=format_time(hours=-2)), old_booking)
    send_events(
        server,
        build_event("booking", value=100, currency="eur", list=list_id),
        build_event("booking", value=30, currency="EUR"),
        build_event("booking", value=5000, currency="JPY"),
    )
    refresh_results()
    revenue = Experiment.objects.get().results["measures"]["revenue"]
    assert (sum(revenue["uncapped_totals"]), revenue["omitted_bookings"]) == (130, 1)


@pytest.mark.parametrize("user", ["Jose\u0301", "a  b", "'=1", "007", "a\xadb"])
def test_imported_user_is_erased_by_the_same_id(server, tmp_path, user):
    import_rows(tmp_path, f"{user},{format_time(days=-1)},click,Nice-1")
    server.post("users/erase/", user=user)
    assert not Event.objects.exists()


def test_import_is_fitted_after_retention_has_deleted_it(server, tmp_path):
    time = format_time(days=-900)
    import_rows(tmp_path, *(f"u{index},{time},booking,Nice-1" for index in range(5)))
    apply_retention()
    fit_due_populations()
    assert (Event.objects.count(), Population.objects.count()) == (0, 1)


def test_prices_of_different_currencies_are_comparable(server):
    create_destination("Tokyo", 6, price_factor=160, currency="JPY")
    request_ranking(server)  # Caches the unconverted prices.
    write_exchange_rates([ExchangeRate(currency="JPY", rate=160, date=date(2026, 1, 2))])

    def get_scores(*candidates):
        items = request_ranking(server, hotels=candidates)["items"]
        return {item["external_id"]: item["score"] for item in items}

    # The towns have the same hotels, at equivalent prices.
    nice_1, nice_2, tokyo_2 = ({"external_id": id_} for id_ in ("Nice-1", "Nice-2", "Tokyo-2"))
    assert get_scores(nice_1, tokyo_2)["Tokyo-2"] == get_scores(nice_1, nice_2)["Nice-2"]
    send_events(server, build_impression(), build_event("click", 5), list="L1")
    scores = [
        get_scores(
            {"external_id": "Tokyo-1", "price": 100 * factor},
            {"external_id": "Tokyo-2", "price": 150 * factor},
        )
        for factor in (1, 160)
    ]
    assert scores[0] == pytest.approx(scores[1])
    assert sorted(Slate.objects.latest("created_at").features["price"]) == [16_000, 24_000]


def test_visitor_rankings_lead_an_operator_to_the_server_api(server):
    hint = "`server/rankings/`"
    for client, hotels in (ApiClient(), CANDIDATES), (ApiClient(token=server.token), [1, 2]):
        assert hint in client.post("rankings/", hotels=hotels).json()["errors"][0]["message"]
