from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from recommender.engine.statistics.confidence_sequence import MIN_VISITORS
from recommender.experiments import results
from recommender.models import CatalogueState, Event, Experiment, Slate, Visitor
from recommender.tracking.controls import merge_into_account
from tests.support.factories import ApiClient, create_destination

LIST_URL = "/admin/recommender/experiment/"
FORM_DATA = {
    "name": "Trial",
    "catalogue": "hotels",
    "design": "ab",
    "arm_a": "sort:-price",
    "arm_b": "popular",
    "primary_metric": "click",
    "traffic_percent": 100,
}


def start_experiment(client, **changes):
    assert client.post(f"{LIST_URL}add/", FORM_DATA | changes).status_code == 302
    return Experiment.objects.get(ended_at=None)


def post_action(client, experiment, action="refresh"):
    return client.post(f"{LIST_URL}{experiment.pk}/{action}/", follow=True)


def create_visitors(
    experiment, count=1, events=(), simulated=False, age=timedelta(hours=1), **slate
):
    """Create visitors, each with a slate of items 1 to 3 and `events` as (type, item) pairs."""
    first_number = Visitor.objects.count()
    visitors = Visitor.objects.bulk_create(
        Visitor(token_hash=str(first_number + number), simulated=simulated)
        for number in range(count)
    )
    common_fields = {"catalogue": "hotels", "created_at": timezone.now() - age}
    slate_defaults = {
        "kind": "picks",
        "items": ["1", "2", "3"],
        "features": {},
        "experiment": experiment,
    }
    slates = Slate.objects.bulk_create(
        Slate(visitor=visitor, **common_fields, **slate_defaults | slate) for visitor in visitors
    )
    Event.objects.bulk_create(
        Event(visitor=row.visitor, slate=row, type=event_type, item=item, **common_fields)
        for row in slates
        for event_type, item in events
    )
    return visitors


def get_refreshed_totals(experiment, metric="click"):
    results.refresh_results()
    experiment.refresh_from_db()
    return experiment.results["measures"][metric]["totals"]


@pytest.fixture
def experiment(admin_client):
    return start_experiment(admin_client)


@pytest.mark.parametrize("design", ["ab", "interleaving"])
def test_api_traffic_identifies_the_better_arm(client, admin_client, design):
    create_destination("Paris", 40)
    experiment = start_experiment(admin_client, design=design, arm_b="sort:price")
    assert "Not enough data yet" in post_action(admin_client, experiment).text
    visitor_client, arms = ApiClient(client), "AB" if design == "ab" else [""]
    while min(Slate.objects.filter(arm=arm).count() for arm in arms) < MIN_VISITORS:
        visitor_client.consent()
        slate, hotels = visitor_client.get_slate(destination="paris")
        if (cheapest := min(hotels, key=lambda hotel: hotel["price"]))["price"] < 100:
            visitor_client.click(slate, cheapest)
    page = post_action(admin_client, experiment).text
    assert "B (lowest price first) is better" in page
    assert 'class="warning"' not in page
    assert get_refreshed_totals(experiment) == [0, Event.objects.count()]


def test_unknown_arm_and_second_experiment_are_rejected(admin_client):
    assert (
        "Select a valid choice"
        in admin_client.post(f"{LIST_URL}add/", FORM_DATA | {"arm_a": "x"}).text
    )
    books_only_data = FORM_DATA | {"arm_a": "sort:pages"}
    assert "no such number" in admin_client.post(f"{LIST_URL}add/", books_only_data).text
    start_experiment(admin_client)
    assert "End “Trial” first" in admin_client.post(f"{LIST_URL}add/", FORM_DATA).text


def test_name_but_not_the_design_is_editable_after_the_start(experiment, admin_client):
    changes = {
        "name": "New",
        "design": "interleaving",
        "arm_b": "taste",
        "primary_metric": "booking",
    }
    admin_client.post(f"{LIST_URL}{experiment.pk}/change/", FORM_DATA | changes)
    assert Experiment.objects.values(*FORM_DATA).get() == FORM_DATA | {"name": "New"}


def test_view_permission_allows_no_action(experiment, client, django_user_model):
    viewer = django_user_model.objects.create(username="viewer", is_staff=True)
    client.force_login(viewer)
    assert client.get(f"{LIST_URL}{experiment.pk}/change/").status_code == 403
    viewer.user_permissions.add(Permission.objects.get(codename="view_experiment"))
    assert "End it now" not in client.get(f"{LIST_URL}{experiment.pk}/change/").text
    assert [
        post_action(client, experiment, action).status_code for action in ("refresh", "end")
    ] == [403, 403]


def test_ending_requires_a_post_and_a_running_experiment_cannot_be_deleted(
    experiment, admin_client
):
    assert admin_client.get(f"{LIST_URL}{experiment.pk}/end/").status_code == 405
    assert (
        admin_client.post(f"{LIST_URL}{experiment.pk}/delete/", {"post": "yes"}).status_code == 403
    )
    admin_client.post(
        LIST_URL, {"action": "delete_selected", "_selected_action": experiment.pk, "post": 1}
    )
    assert Experiment.objects.exists()


def test_undone_events_and_promoted_items_credit_neither_arm(experiment):
    create_visitors(
        experiment, events=[("click", "1"), ("click", "2"), ("click", "3")], arm="B", promoted=["1"]
    )
    Event.objects.filter(item="2").update(undone=True)
    assert get_refreshed_totals(experiment) == [0, 1]


def test_ab_counts_events_on_other_slates_after_first_exposure(experiment):
    (visitor,) = create_visitors(experiment, arm="A")
    create_visitors(experiment, arm="B", age=timedelta(days=9))
    create_visitors(None, events=[("booking", "1")], kind="search", age=timedelta(days=1))
    create_visitors(None, events=[("booking", "2")], kind="search", age=timedelta(minutes=1))
    Event.objects.update(visitor=visitor)
    create_visitors(None, events=[("booking", "3")], age=timedelta(minutes=1))
    assert get_refreshed_totals(experiment, "booking") == [1, 0]


def test_interleaving_credits_the_team_that_drafted_the_item(admin_client):
    experiment = start_experiment(admin_client, design="interleaving")
    create_visitors(
        experiment, events=[("click", "1"), ("click", "2"), ("book_click", "3")], teams="B-A"
    )
    assert [get_refreshed_totals(experiment, metric) for metric in ("click", "book_click")] == [
        [0, 1],
        [1, 0],
    ]


def test_merged_visitor_counts_once_in_their_first_arm(experiment, admin_user):
    (first,) = create_visitors(experiment, events=[("click", "1")], arm="B", age=timedelta(days=1))
    (second,) = create_visitors(experiment, events=[("click", "2")], arm="A")
    for visitor in (second, first):
        merge_into_account(visitor, admin_user.pk)
    assert get_refreshed_totals(experiment) == [0, 2]
    assert (experiment.results["sizes"], experiment.results["crossed"]) == ([0, 1], 1)


def test_only_the_primary_metric_determines_the_winner(admin_client):
    experiment = start_experiment(admin_client, primary_metric="booking")
    create_visitors(experiment, 30, [("booking", "1")], arm="A")
    create_visitors(experiment, 30, [("click", "1")], arm="B")
    page = post_action(admin_client, experiment).text
    assert "A (highest price first) is better" in page
    assert "A gets 100.0 more confirmed bookings for every 100 visitors" in page


def test_sample_ratio_mismatch_suppresses_the_conclusion(experiment, admin_client):
    create_visitors(experiment, 25, arm="A")
    create_visitors(experiment, 200, [("click", "1")], arm="B")
    page = post_action(admin_client, experiment).text
    assert "25 visitors in A and 200 visitors in B" in page
    assert "popular) is better" not in page


def test_simulated_visitors_are_labelled(experiment, admin_client):
    create_visitors(experiment, 2, arm="A", simulated=True)
    create_visitors(experiment, arm="B")
    assert "2 of these 3 visitors are simulated" in post_action(admin_client, experiment).text
    assert "3 (2 simulated)" in admin_client.get(LIST_URL).text


def test_arm_with_mostly_fallbacks_gets_a_warning(visitor_client, admin_client):
    experiment = start_experiment(
        admin_client, design="interleaving", arm_a="user_knn", arm_b="factors"
    )
    visitor_client.get_slate(destination="paris")
    page = post_action(admin_client, experiment).text
    for arm in ("A (user_knn)", "B (factors)"):
        assert f"{arm} fell back to another strategy in 100%" in page


def test_final_results_persist_after_the_slates_are_deleted(experiment, admin_client):
    create_visitors(experiment, events=[("click", "1")], arm="A")
    stale = Experiment.objects.get()
    assert "Final, as of" in post_action(admin_client, experiment, "end").text
    Slate.objects.all().delete()
    results.refresh_experiment(stale)
    for action in ("refresh", "end"):
        post_action(admin_client, experiment, action)
    assert get_refreshed_totals(experiment) == [1, 0]


def test_interrupted_end_is_completed_by_the_next_refresh(experiment):
    create_visitors(experiment, events=[("click", "1")], arm="A")
    create_visitors(experiment, events=[("click", "1")], arm="B", age=timedelta(0))
    Experiment.objects.update(ended_at=timezone.now() - timedelta(minutes=1))
    assert get_refreshed_totals(experiment) == [1, 0]


def test_large_experiment_is_refreshed_hourly_and_never_in_a_request(
    experiment, admin_client, monkeypatch
):
    monkeypatch.setattr(results, "MAX_SMALL_EXPERIMENT_SLATES", 1)
    create_visitors(experiment, 2, [("click", "1")], arm="A")
    assert "Not worked out yet" in post_action(admin_client, experiment).text
    assert get_refreshed_totals(experiment) == [2, 0]
    create_visitors(experiment, events=[("click", "1")], arm="B")
    assert get_refreshed_totals(experiment) == [2, 0]
    later = timezone.now() + timedelta(hours=1)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert get_refreshed_totals(experiment) == [2, 1]
    create_visitors(experiment, events=[("click", "1")], arm="B")
    assert "Not worked out yet" in post_action(admin_client, experiment, "end").text
    assert get_refreshed_totals(experiment) == [2, 2]
    assert admin_client.get(f"{LIST_URL}{experiment.pk}/delete/").status_code == 403


def test_refresh_does_not_invalidate_the_serving_configuration(experiment):
    generation = CatalogueState.objects.get().state_version
    results.refresh_results()
    assert CatalogueState.objects.get().state_version == generation


def test_query_count_is_independent_of_visitor_count(experiment, admin_client):
    def count_queries(visitors):
        for arm in "AB":
            create_visitors(experiment, visitors, [("click", "1")], arm=arm)
        with CaptureQueriesContext(connection) as captured:
            page = post_action(admin_client, experiment).text
            admin_client.get(LIST_URL)
        return len(captured), 'class="chart"' in page

    count_queries(1)
    count, has_chart = count_queries(1)
    assert not has_chart
    assert count_queries(40) == (count, True)
