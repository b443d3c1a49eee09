"""The collaborative fits, on a real Celery worker."""

import pytest

from tests.support.site import Site, wait_until

pytestmark = pytest.mark.celery
# The site's strategy is fitted, and so is each arm of a running experiment.
REQUEST_FIT_SCRIPT = """
from django.utils import timezone
from config.celery import app
Experiment.objects.create(catalogue="hotels", name="x", arm_a="user_knn", arm_b="factors")
Job.objects.update_or_create(name="fit_populations", defaults={"due_at": timezone.now()})
app.send_task("recommender.tasks.fit_populations")
"""
FIT_SUCCEEDED_QUERY = (
    "SELECT 1 FROM recommender_job WHERE name = 'fit_populations' AND succeeded_at IS NOT NULL"
)


def create_rater(site, ratings):
    client = site.client().create_visitor()
    for hotel, rating in ratings.items():
        client.call("POST", "events/", {"type": "rating", "hotel": hotel, "rating": rating})
        if rating > 5:
            client.call("POST", "events/", {"type": "click", "hotel": hotel})
    return client


def test_worker_fits_populations_and_stores_co_viewed_items():
    with Site(INNKLING_STRATEGY="item_knn") as site:
        anonymous_client = site.serve("demo", "--workers", 1, "--visitors", 0).client()
        _, log = site.celery("worker", "--concurrency", 1)
        hotels = anonymous_client.call("GET", "hotels/?destination=paris")["results"]
        a, b, c, d = (hotel["id"] for hotel in hotels[-4:])
        for _ in range(5):
            create_rater(site, {a: 10, b: 10, c: 1, d: 1})
            create_rater(site, {a: 1, b: 1, c: 10, d: 10})
        early_rater = create_rater(site, {a: 10})
        assert early_rater.get_slate()["fallback"] == {"from": "item_knn", "cause": "no_model"}
        assert anonymous_client.call("GET", f"hotels/{a}/similar/")["also_viewed"] == []

        site.run("shell", "-c", REQUEST_FIT_SCRIPT)
        wait_until(lambda: site.execute_sql(FIT_SUCCEEDED_QUERY), seconds=180)
        assert "Task recommender.tasks.fit_populations" in log.read_text()
        populations = site.execute_sql(
            "SELECT strategy, visitor_count FROM recommender_population ORDER BY 1"
        )
        assert populations == [("factors", 11), ("item_knn", 11), ("user_knn", 11)]
        co_viewed_hotels = anonymous_client.call("GET", f"hotels/{a}/similar/")["also_viewed"]
        assert [hotel["id"] for hotel in co_viewed_hotels] == [b]

        site.execute_sql("UPDATE recommender_experiment SET ended_at = now()")
        site.execute_sql("UPDATE recommender_cataloguestate SET state_version = state_version + 1")
        slate = create_rater(site, {a: 10, c: 1}).get_slate()
        assert (slate["strategy"], slate["fallback"]) == ("item_knn", None)
        assert slate["items"][0]["hotel"]["id"] == b
        assert slate["items"][0]["reasons"][0] == f"Because you liked {hotels[-4]['name']}"
