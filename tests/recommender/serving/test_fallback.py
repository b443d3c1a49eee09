import numpy as np
import pytest

from hotels.models import Hotel
from recommender.engine.arrays import to_bytes
from recommender.engine.taste import sampler
from recommender.learning.population_versions import activate_population
from recommender.models import CatalogueState, Failure, Population, Posterior, Slate

FAILURE_FALLBACK = {"from": "taste", "cause": "failure"}
CORRUPT_DRAWS = [b"", b"junk", to_bytes(np.full((96, 3), np.nan)), to_bytes(np.ones((96, 3)))]


def score_by_low_price(hotel):
    return -hotel["price"]


@pytest.mark.parametrize("draws", CORRUPT_DRAWS, ids=["empty", "junk", "nan", "shape"])
def test_corrupt_posterior_causes_one_fallback_slate(visitor_client, draws):
    visitor_client.click_best_items(2, score_by_low_price, destination="paris")
    Posterior.objects.update(draws=draws)
    slate = visitor_client.post("slates/", destination="paris", max_price=150).json()
    assert (slate["strategy"], slate["fallback"]) == ("popular", FAILURE_FALLBACK)
    assert [item["hotel"]["price"] <= 150 for item in slate["items"]] == [True] * 7
    assert Slate.objects.get(pk=slate["id"]).fallback == FAILURE_FALLBACK
    assert Failure.objects.get().count == 1
    assert visitor_client.post("slates/", destination="paris").json()["strategy"] == "taste"


def test_pages_render_despite_a_sampler_error(browser, monkeypatch):
    browser.get(f"/hotels/{Hotel.objects.first().pk}/")

    def raise_error(*_):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(sampler, "sample_posterior", raise_error)
    for page in "/destinations/paris/?max_price=120", "/taste/", "/":
        assert browser.get(page).status_code == 200
    assert Slate.objects.get(kind="picks").fallback == FAILURE_FALLBACK
    assert "LinAlgError" in Failure.objects.get().error


def test_corrupt_population_falls_back_to_the_default_prior(visitor_client):
    corrupt_population = Population.objects.create(
        catalogue="hotels", strategy="taste", visitor_count=1, parameters={"format": 1}
    )
    CatalogueState.objects.get_or_create(name="hotels")
    activate_population("hotels", "taste", corrupt_population.pk)
    assert len(visitor_client.click_best_items(2, score_by_low_price, destination="paris")) == 7
    assert set(Slate.objects.values_list("fallback__cause", flat=True)) == {"failure"}
    assert Failure.objects.get().count == 1
