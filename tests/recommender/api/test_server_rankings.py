"""`POST server/rankings/`."""

import io
from datetime import timedelta

import numpy as np
import pytest
from django.core.management import call_command
from django.utils import timezone

from hotels.catalogue import HOTELS
from hotels.models import Hotel
from recommender.candidates import item_cache, item_store
from recommender.engine.taste.strategy import TasteEvidence, TasteStrategy
from recommender.learning import click_training
from recommender.learning.populations import fit_population
from recommender.learning.posteriors import update_posterior
from recommender.models import Event, Experiment, Population, Rule, Slate, Visitor
from recommender.tracking.events import refresh_dismissed_digests
from recommender.visitors.external import get_or_create_external_visitor
from recommender.visitors.lifecycle import insert_event
from tests.support.factories import ApiClient, create_destination, create_server_client, get_error

IDS = [f"Paris-{index}" for index in range(20)]


@pytest.fixture
def server(paris):
    return create_server_client()


def request_ranking(server, ids=IDS, values=None, **options):
    hotels = [{"external_id": id_, **(values or {}).get(id_, {})} for id_ in ids]
    response = server.post("server/rankings/", hotels=hotels, **options)
    assert response.status_code < 300, response.json()
    return response.json()


def get_ids(ranking):
    return [item["external_id"] for item in ranking["items"]]


def get_scores(ranking):
    return {item["external_id"]: item["score"] for item in ranking["items"]}


def get_key(external_id):
    return HOTELS.keys_of_external_ids([external_id])[external_id]


def store_event(user, event_type, external_id, **fields):
    visitor = get_or_create_external_visitor(user)
    key = get_key(external_id)
    insert_event(Event(visitor=visitor, catalogue="hotels", type=event_type, item=key, **fields))
    refresh_dismissed_digests(visitor)


def store_impression(user, ids, **fields):
    return Slate.objects.create(
        visitor=get_or_create_external_visitor(user),
        catalogue="hotels",
        kind="impression",
        scope="*",
        items=list(map(get_key, ids)),
        features={},
        **fields,
    )


def test_ranking_is_recorded_in_the_returned_order_only_for_a_user(server):
    anonymous = request_ranking(server)
    assert (anonymous["id"], Visitor.objects.count(), Slate.objects.count()) == (None, 0, 0)
    ranking = request_ranking(server, ["unknown", *IDS], {IDS[3]: {"price": 77}}, user="u1")
    slate = Slate.objects.get(pk=ranking["id"])
    assert ranking["left_out"] == ["unknown"]
    assert [set(item) for item in ranking["items"]] == [{"position", "external_id", "score"}] * 20
    assert slate.items == list(map(get_key, get_ids(ranking)))
    assert slate.caller_positions == [IDS.index(id_) + 2 for id_ in get_ids(ranking)]
    assert slate.features["price"][get_ids(ranking).index(IDS[3])] == 77
    scores = list(get_scores(ranking).values())
    assert scores == sorted(scores, reverse=True)


def test_internal_ids_are_not_external_ids(server):
    pk = Hotel.objects.first().pk
    assert request_ranking(server, [pk])["left_out"] == [str(pk)]


@pytest.mark.parametrize(("name", "worse", "better"), [("price", 900, 30), ("rating", 3, 9.5)])
def test_live_values_change_the_score(server, name, worse, better):
    low, high = (
        get_scores(request_ranking(server, values={IDS[5]: {name: value}}))[IDS[5]]
        for value in (worse, better)
    )
    assert high > low + 0.5


def test_input_order_matters_only_if_ordered(server):
    forward, backward = (request_ranking(server, ids, ordered=False) for ids in (IDS, IDS[::-1]))
    assert get_scores(forward) == pytest.approx(get_scores(backward), abs=2e-4)
    first, last = (get_scores(request_ranking(server, ids))[IDS[0]] for ids in (IDS, IDS[::-1]))
    assert first > last + 2


def test_next_ranking_reflects_a_view_without_sampling_again(server, monkeypatch):
    ranking = request_ranking(server, user="u1")
    store_event("u1", "click", clicked_id := get_ids(ranking)[2], slate_id=ranking["id"])
    assert IDS[15] not in get_ids(request_ranking(server, user="u1"))[:5]
    monkeypatch.setattr(TasteEvidence, "sample", None)
    store_event("u1", "view", IDS[15])
    ranking = request_ranking(server, user="u1", explain=True)
    assert ranking["fallback"] is None
    assert {item["external_id"]: item["reasons"][0] for item in ranking["items"][:2]} == {
        clicked_id: "opened::",
        IDS[15]: "opened::",
    }


def test_taste_from_impressions_transfers_to_another_town(server):
    create_destination("Lyon", 40, seed=2)
    stars = dict(Hotel.objects.exclude(stars=None).values_list("external_id", "stars"))
    for start in range(0, 160, 16):
        ids = [id_ for index in range(start, start + 16) if (id_ := f"Paris-{index}") in stars]
        store_event("u1", "click", min(ids, key=stars.get), slate=store_impression("u1", ids))
    lyon_ids = [id_ for id_ in stars if id_.startswith("Lyon")]

    def sum_top_stars(**options):
        ranking = request_ranking(server, lyon_ids, ordered=False, **options)
        return sum(map(stars.get, get_ids(ranking)[:8]))

    assert sum_top_stars(user="u1") < sum_top_stars() - 3
    update_posterior(Visitor.objects.get().pk)
    assert Visitor.objects.get().posteriors.get().choice_count == 10


def test_blocks_pins_and_dismissals_apply(server):
    best, second, *_, worst = get_ids(request_ranking(server))
    Rule.objects.create(catalogue="hotels", action="block", item=get_key(best))
    Rule.objects.create(catalogue="hotels", action="pin", item=get_key(worst), scope="paris")
    store_event("u1", "dismiss", second)
    ranking = request_ranking(server, user="u1")
    assert ranking["left_out"] == [best]
    assert (get_ids(ranking)[0], get_ids(ranking)[-1]) == (worst, second)
    assert ranking["items"][0]["promoted"]


def test_upstream_arm_returns_the_input_order(server):
    Experiment.objects.create(catalogue="hotels", design="ab", arm_a="upstream", arm_b="taste")
    Rule.objects.create(catalogue="hotels", action="pin", item=get_key(IDS[9]))
    rankings = [request_ranking(server, user=f"u{index}") for index in range(24)]
    assert {(ranking["strategy"], get_ids(ranking) == IDS) for ranking in rankings} == {
        ("upstream", True),
        ("taste", False),
    }
    assert set(Slate.objects.values_list("arm", "strategy")) == {("A", "upstream"), ("B", "taste")}


def test_interleaving_records_the_teams(server):
    Experiment.objects.create(
        catalogue="hotels", design="interleaving", arm_a="upstream", arm_b="taste"
    )
    ranking = request_ranking(server, user="u1")
    assert sorted(get_ids(ranking)) == sorted(IDS)
    assert sorted(Slate.objects.get().teams) == ["A"] * 10 + ["B"] * 10
    assert list(get_scores(ranking).values()) == list(range(0, -20, -1))


@pytest.mark.parametrize("strategy", ["thesis", "popular", "hybrid", "user_knn", "case"])
def test_other_strategies_rank_after_a_fit(server, settings, strategy):
    settings.RECOMMENDER = {**settings.RECOMMENDER, "STRATEGY": strategy}
    store_event("u1", "click", IDS[4], slate=store_impression("u1", IDS))
    store_event("u1", "booking", IDS[6])
    fit_population(HOTELS)
    ranking = request_ranking(server, user="u1", explain=True)
    assert sorted(get_ids(ranking)) == sorted(IDS)
    assert (ranking["fallback"] or {}).get("cause") != "failure"


def test_strategy_error_falls_back_to_popularity(server, monkeypatch):
    monkeypatch.setattr(TasteStrategy, "score_candidates", None)
    ranking = request_ranking(server, user="u1")
    assert ranking["fallback"] == {"from": "taste", "cause": "failure"}
    assert len(ranking["items"]) == 20


def test_store_survives_a_change_elsewhere_and_loads_no_town(
    server, monkeypatch, django_assert_max_num_queries
):
    create_destination("Lyon", 5, seed=2)
    monkeypatch.setattr(item_cache, "SAMPLE_SIZE", 100)
    monkeypatch.setattr(type(HOTELS), "rows", None)
    ids = [*IDS, "Lyon-0", "Lyon-1", "unknown"]
    for _ in range(2):
        before = get_scores(request_ranking(server, ids, user="u1"))
    # The key, the user, and the slate's update and insert.
    with django_assert_max_num_queries(4):
        request_ranking(server, ["Paris-200", "Lyon-3", "unknown"], user="u1")
    retired, repriced = Hotel.objects.filter(external_id__in=["Lyon-0", "Lyon-1"]).order_by("pk")
    retired.retired, repriced.price = True, 5000
    retired.save()
    repriced.save()
    request_ranking(server, IDS, user="u1")
    with django_assert_max_num_queries(4):
        request_ranking(server, ["Paris-201"], user="u1")
    ranking = request_ranking(server, ids, user="u1")
    assert ranking["left_out"] == ["Lyon-0", "unknown"]
    assert get_scores(ranking)["Lyon-1"] < before["Lyon-1"]


def test_full_store_gives_the_same_ranking(server, monkeypatch):
    expected = request_ranking(server)
    monkeypatch.setattr(item_store, "MAX_STORED_ITEMS", 10)
    HOTELS.changed()
    assert request_ranking(server) == request_ranking(server) == expected


@pytest.mark.parametrize(
    ("body", "field", "code"),
    [
        ({}, "hotels", "required"),
        ({"hotels": ["Paris-1"]}, "hotels", "invalid"),
        ({"hotels": [{"external_id": id_} for id_ in range(1001)]}, "hotels", "max_length"),
        ({"hotels": [{"external_id": "a"}] * 2}, "hotels", "duplicate"),
        ({"hotels": [{"price": 1}]}, "hotels[0].external_id", "required"),
        ({"hotels": [{"external_id": True}]}, "hotels[0].external_id", "invalid"),
        ({"hotels": [{"external_id": "a", "cost": 1}]}, "hotels[0].cost", "unknown"),
        *(
            ({"hotels": [{"external_id": "a", "price": price}]}, "hotels[0].price", "invalid")
            for price in (0, -1, "9", True, 1e300)
        ),
        ({"hotels": [], "city": "Paris"}, "city", "unknown"),
        ({"hotels": [], "user": ""}, "user", "blank"),
    ],
)
def test_invalid_request_stores_nothing(server, body, field, code):
    assert get_error(server.post("server/rankings/", **{"user": "u1", **body})) == (
        400,
        field,
        code,
    )
    assert not Visitor.objects.exists()


def test_visitor_token_is_rejected(visitor_client):
    assert visitor_client.post("server/rankings/", hotels=[]).status_code in (401, 403)


def test_population_learns_item_bias_from_impressions(server, admin_client):
    before, start = get_scores(request_ranking(server)), timezone.now() - timedelta(days=1)
    for index in range(25):
        ids = IDS[index % 20 :] + IDS[: index % 20]
        slate = store_impression(f"u{index}", ids, created_at=start)
        store_event(f"u{index}", "click", IDS[12], slate=slate)
    population = fit_population(HOTELS)
    assert (population.visitor_count, population.parameters["click_model"]["list_count"]) == (
        25,
        25,
    )
    assert (
        get_ids(request_ranking(server, ordered=False))[0] == IDS[12] != max(before, key=before.get)
    )
    for path in (
        f"population/{population.pk}/change/",
        "population/",
        "dailytotal/?catalogue=hotels",
    ):
        assert admin_client.get(f"/admin/recommender/{path}").status_code == 200


def test_imported_bookings_put_bestsellers_in_a_newcomers_picks(db, client, tmp_path):
    create_destination("Paris", 1000)
    rng, time = np.random.default_rng(0), (timezone.now() - timedelta(days=3)).isoformat()
    bestsellers = rng.choice(1000, 20, replace=False)
    booked = np.where(rng.random(6000) < 0.5, rng.choice(bestsellers, 6000), rng.choice(1000, 6000))
    rows = [f"u{index},{time},booking,Paris-{hotel}" for index, hotel in enumerate(booked)]
    (path := tmp_path / "events.csv").write_text("\n".join(["user,time,type,hotel", *rows]))

    def count_bestsellers():
        _, picks = ApiClient(client).consent().get_slate(destination="paris", size=20)
        return sum(int(pick["external_id"].removeprefix("Paris-")) in bestsellers for pick in picks)

    assert count_bestsellers() <= 2
    call_command(
        "import_events", path, "--catalogue=hotels", stdout=io.StringIO(), stderr=io.StringIO()
    )
    call_command("fit_population", stdout=io.StringIO())
    assert count_bestsellers() >= 10


def test_fit_reports_the_lists_that_it_omits(server, monkeypatch):
    monkeypatch.setattr(click_training, "MAX_LIST_EVENTS", 2)
    for index in range(5):
        store_event(f"u{index}", "click", IDS[3], slate=store_impression(f"u{index}", IDS))
    call_command("fit_population", stdout=(stdout := io.StringIO()))
    assert "only the lists since" in stdout.getvalue()
    assert Population.objects.get().parameters["click_model"]["list_count"] == 2


def test_admin_shows_the_groups_that_add_up_to_the_served_scores(server, admin_client):
    store_event("u1", "view", IDS[15])
    ranking = request_ranking(server, values={IDS[2]: {"price": 55}}, user="u1")
    response = admin_client.get(f"/admin/recommender/slate/{ranking['id']}/change/")
    (table,) = response.context["score_tables"]
    assert table["terms"] == ["Examination", "Session", "Utility", "Item bias", "Taste"]
    assert not table["explanation"].warnings
    served = list(get_scores(ranking).values())
    expected = [score - sum(served) / len(served) for score in served]
    assert [row["score"] for row in table["rows"]] == pytest.approx(expected, abs=0.2)
    visitor_path = f"/admin/recommender/visitor/{Visitor.objects.get().pk}/change/"
    assert admin_client.get(visitor_path).status_code == 200
