import pytest

from hotels.catalogue import HOTELS
from hotels.models import Destination, Hotel
from recommender.candidates.context import get_serving_context
from recommender.exceptions import Refusal
from recommender.models import Experiment, Rule, Slate, Visitor
from recommender.serving import reranking
from recommender.serving.reranking import rank
from recommender.tracking import history
from recommender.tracking.events import record_event
from tests.support.factories import create_destination


def get_keys(destination, count=40):
    hotels = Hotel.objects.filter(destination=destination).order_by("pk")
    return [str(pk) for pk in hotels.values_list("pk", flat=True)[:count]]


def rank_keys(keys, **options):
    return rank(HOTELS, Visitor.objects.get(), keys, **options)


def test_clicks_on_rankings_train_the_posterior(visitor_client, paris):
    keys = get_keys(paris, 300)
    before = [entry.item["price"] for entry in rank_keys(keys, size=10).entries]
    for start in range(0, 80, 8):
        picks = rank_keys(keys[start : start + 8])
        most_expensive = max(picks.entries, key=lambda entry: entry.item["price"])
        record_event(HOTELS, Visitor.objects.get(), "click", most_expensive.key, picks.slate)
    after = [entry.item["price"] for entry in rank_keys(keys, size=10).entries]
    assert sum(after) > 1.5 * sum(before)


def test_unknown_and_blocked_keys_are_omitted_and_dismissed_keys_are_last(visitor_client, paris):
    keys = get_keys(paris)
    first = rank_keys(keys).entries[0].key
    record_event(HOTELS, Visitor.objects.get(), "dismiss", first)
    blocked = next(key for key in keys if key != first)
    Rule.objects.create(catalogue="hotels", action="block", item=blocked)
    ranked_keys = [entry.key for entry in rank_keys(["x", "9" * 30, *keys, *keys]).entries]
    assert sorted(ranked_keys) == sorted(set(keys) - {blocked})
    assert ranked_keys[-1] == first
    assert rank_keys(["x"]).entries == rank_keys([]).entries == []


def test_identical_lists_share_a_slate_only_with_reuse(visitor_client, paris):
    keys = get_keys(paris)
    assert (
        rank_keys(keys, reuse=True).slate
        == rank_keys(keys, reuse=True).slate
        != rank_keys(keys).slate
    )


def test_nothing_is_recorded_without_a_visitor(paris):
    assert len(rank(HOTELS, None, get_keys(paris)).entries) == 40
    assert not Slate.objects.exists()


def test_cities_of_one_region_are_ranked_in_its_scope(visitor_client):
    coast = Destination.objects.create(name="Coast", slug="coast", currency="EUR")
    cities = [create_destination(name, 10, region=coast) for name in ("Cap", "Anse")]
    slate = Slate.objects.get(pk=rank_keys([*get_keys(cities[0]), *get_keys(cities[1])]).slate)
    assert (slate.scope, slate.out_of_scope_keys, len(slate.items)) == ("coast", None, 20)


def test_unrelated_scopes_are_merged_but_not_compared(visitor_client, paris):
    tokyo = get_keys(create_destination("Tokyo", 60, price_factor=160, currency="JPY"), 10)
    Experiment.objects.create(
        catalogue="hotels", design="interleaving", arm_a="taste", arm_b="case"
    )
    picks = rank_keys([*tokyo, *get_keys(paris, 20)])
    assert [entry.key in tokyo for entry in picks.entries[:6]] == [False, True, False] * 2
    assert [entry.position for entry in picks.entries] == list(range(1, 31))
    assert len(Slate.objects.get().teams) == 30
    for entry in picks.entries[:2]:
        record_event(HOTELS, Visitor.objects.get(), "click", entry.key, picks.slate)
    (choice,) = history.load_choices(Visitor.objects.get().pk, get_serving_context(HOTELS, "paris"))
    assert set(choice.shown_items.keys) == set(get_keys(paris, 20))


def test_too_many_scopes_are_rejected(visitor_client, paris, monkeypatch):
    monkeypatch.setattr(reranking, "MAX_SCOPES", 1)
    with pytest.raises(Refusal, match="span 2 scopes"):
        rank_keys([*get_keys(paris), *get_keys(create_destination("Lyon", 5))])
