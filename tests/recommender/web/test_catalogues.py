"""Catalogue extension points: related features, quotes and custom strategies."""

from datetime import date

import numpy as np
import pytest

from recommender.host import (
    Number,
    QuoteTable,
    Scorer,
    Search,
    Tags,
    edition_of,
    ranked,
    recommend,
    record_event,
    visitor_of,
)
from recommender.models import Failure, Slate
from tests.bookshop.models import Magazine, Publisher, Topic

RELATED_FEATURES = [Number("publisher__founded__year"), Tags("topics__name")]


def recommend_keys(catalogue, **filters):
    return [entry.key for entry in recommend(catalogue, None, Search(**filters)).entries]


def test_related_model_changes_invalidate_the_catalogue(register_catalogue, magazines):
    catalogue, magazine = register_catalogue(features=RELATED_FEATURES), magazines[2]
    art_filter, recent_filter = {"topics__name": ["art"]}, {"publisher__founded__year": 2000}
    magazine.publisher = Publisher.objects.create(founded=date(1990, 1, 1))
    magazine.save()
    topic = Topic.objects.create(name="art")
    assert recommend_keys(catalogue, at_least=recent_filter) == []
    magazine.topics.add(topic, Topic.objects.create(name="cats"))
    assert recommend_keys(catalogue, tags=art_filter) == ["007"]
    topic.delete()
    assert recommend_keys(catalogue, tags=art_filter) == []
    magazine.publisher.founded = date(2005, 1, 1)
    magazine.publisher.save(update_fields=["founded"])
    assert recommend_keys(catalogue, at_least=recent_filter) == ["007"]


def test_saving_an_unused_related_field_retains_the_edition(register_catalogue, db):
    catalogue = register_catalogue(features=RELATED_FEATURES)
    publisher = Publisher.objects.create(founded=date(1990, 1, 1))
    previous_edition = edition_of(catalogue)
    publisher.save(update_fields=["phone"])
    assert edition_of(catalogue) == previous_edition


@pytest.mark.parametrize("as_table", [False, True])
def test_quotes_are_ranked_and_recorded(
    register_catalogue, magazines, consenting_request, as_table
):
    first, second, third, most_expensive = magazines

    def quotes(self, scope, occasion):
        assert occasion == {"day": "2030-01-02"}
        if not as_table:
            return {first.pk: None, most_expensive.pk: {"price": 0.5}}
        prices = {"price": np.array([np.nan, 0.5])}
        return QuoteTable([first.pk, most_expensive.pk], np.array([False, True]), prices)

    register_catalogue(quotes=quotes, strategy="popular")
    assert ranked(consenting_request, magazines, occasion={"day": date(2030, 1, 2)}) == [
        most_expensive,
        second,
        third,
    ]
    assert Slate.objects.get().features["price"] == [0.5, 2, 3]
    assert ranked(consenting_request, magazines) == magazines


class NearInPrice(Scorer):
    name = "near_in_price"

    def score(self, items, liked):
        liked_prices = liked.column("price")
        return [
            -min((abs(price - liked_price) for liked_price in liked_prices), default=0)
            for price in items.column("price")
        ]


@pytest.mark.parametrize("configured_in", ["catalogue", "settings"])
def test_custom_strategy_serves_pages_and_slates(
    register_catalogue, magazines, consenting_request, settings, configured_in
):
    catalogue = register_catalogue(strategy=NearInPrice if configured_in == "catalogue" else None)
    if configured_in == "settings":
        settings.RECOMMENDER = {"STRATEGY": NearInPrice}
    assert ranked(consenting_request, Magazine.objects) == magazines, "Ties go by `prefer`."
    record_event(catalogue, visitor_of(consenting_request), "click", magazines[-1].pk)
    assert ranked(consenting_request, Magazine.objects) == magazines[::-1]
    assert (
        recommend(catalogue, visitor_of(consenting_request), Search()).strategy == "near_in_price"
    )


@pytest.mark.parametrize("scores", [[1], [1, 2, 3, float("nan")], None])
def test_invalid_scores_are_reported_and_fall_back(
    register_catalogue, magazines, consenting_request, scores
):
    register_catalogue(
        strategy=type("Broken", (Scorer,), {"name": "broken", "score": lambda *_: scores})
    )
    assert ranked(consenting_request, magazines) == magazines
    assert Failure.objects.get().error.startswith("ValueError")
