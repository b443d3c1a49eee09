import io
from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission
from django.core.management import call_command
from django.db.models import F

from hotels.catalogue import HOTELS
from recommender.evaluation.choice_log import read_log
from recommender.learning import populations
from recommender.learning.populations import fit_due_populations, fit_population
from recommender.learning.posteriors import update_posterior
from recommender.maintenance.simulation import Simulation
from recommender.models import (
    CatalogueState,
    Constraint,
    Event,
    Population,
    PopulationPin,
    Rule,
    Slate,
    Visitor,
)
from tests.support.factories import ApiClient, create_destination


def get_price(hotel):
    return hotel["price"]


@pytest.fixture
def high_price_visitors(paris, client):
    for _ in range(32):
        ApiClient(client).consent().click_best_items(4, get_price, destination="paris")


def request_first_slate(client):
    """Return the population version and mean price of a new visitor's first slate."""
    slate, hotels = ApiClient(client).consent().get_slate(destination="paris")
    return Slate.objects.get(pk=slate).population_version, sum(map(get_price, hotels)) / 7


def test_fit_serves_cold_start_visitors_and_staff_can_roll_it_back(
    high_price_visitors, client, admin_client
):
    _, cold_price = request_first_slate(client)
    call_command("fit_population", stdout=io.StringIO())
    version = Population.objects.get().pk
    served_version, warm_price = request_first_slate(client)
    assert served_version == version
    assert warm_price > cold_price

    url = "/admin/recommender/population/"
    assert "upmarket" in admin_client.get(f"{url}{version}/change/").text
    for action, expected_version in [("pin_default_prior", 0), ("pin_version", version)]:
        admin_client.post(url, {"action": action, "_selected_action": version}, follow=True)
        assert request_first_slate(client)[0] == expected_version


def post_admin_action(client, action, version):
    data = {"action": action, "_selected_action": version.pk}
    return client.post("/admin/recommender/population/", data, follow=True).text


def get_active_version(strategy):
    return CatalogueState.objects.get(name="hotels").live_populations[strategy]


def test_refit_neither_replaces_nor_deletes_a_pinned_version(
    visitor_client, admin_client, settings, monkeypatch
):
    settings.RECOMMENDER = {**settings.RECOMMENDER, "STRATEGY": "popular"}
    monkeypatch.setattr(populations, "MAX_VERSIONS", 2)
    visitor_client.click_best_items(1, get_price, destination="paris")
    first_version, _ = fit_population(HOTELS), fit_population(HOTELS)
    post_admin_action(admin_client, "pin_version", first_version)
    fit_due_populations()
    call_command("fit_population", stdout=(output := io.StringIO()))
    assert "not live" in output.getvalue()
    assert (get_active_version("popular"), Population.objects.count()) == (first_version.pk, 3)
    dashboard = admin_client.get("/admin/recommender/dailytotal/?catalogue=hotels")
    assert "staff hold what is live" in dashboard.text

    post_admin_action(admin_client, "unpin_version", first_version)
    fit_due_populations()
    assert get_active_version("popular") == Population.objects.latest("pk").pk != first_version.pk


def test_version_with_individual_ratings_cannot_be_pinned(db, admin_client):
    fields = {"catalogue": "hotels", "strategy": "user_knn", "visitor_count": 1}
    version = Population.objects.create(**fields, parameters={"personal": True})
    assert "cannot be held" in post_admin_action(admin_client, "pin_version", version)
    assert not PopulationPin.objects.exists()


def test_rollback_requires_the_change_permission(db, client, django_user_model):
    version = Population.objects.create(
        catalogue="hotels", strategy="x", visitor_count=1, parameters={}
    )
    staff = django_user_model.objects.create_user("staff", is_staff=True)
    client.force_login(staff)
    for codename, pin_count in ("view_population", 0), ("change_population", 1):
        staff.user_permissions.add(Permission.objects.get(codename=codename))
        post_admin_action(client, "pin_version", version)
        assert PopulationPin.objects.count() == pin_count


def test_fit_selects_scopes_by_visitor_count_up_to_max_items(paris, client, settings, monkeypatch):
    settings.RECOMMENDER = {**settings.RECOMMENDER, "STRATEGY": "popular"}
    create_destination("Lyon", 60)
    for destination in "paris", "paris", "lyon":
        ApiClient(client).consent().click_best_items(1, get_price, destination=destination)
    for max_items, visitor_count in (300, 2), (301, 3):
        monkeypatch.setattr(populations, "MAX_ITEMS", max_items)
        assert fit_population(HOTELS).visitor_count == visitor_count


@pytest.mark.parametrize("function_name", ["fit_co_viewed_items", "lock_active_versions"])
def test_a_fit_stores_nothing_once_its_simulated_visitors_are_removed(
    visitor_client, client, settings, monkeypatch, function_name
):
    settings.RECOMMENDER = {**settings.RECOMMENDER, "STRATEGY": "popular"}
    visitor_client.click_best_items(1, get_price, destination="paris")
    Visitor.objects.update(simulated=True)
    ApiClient(client).consent().click_best_items(1, get_price, destination="paris")
    assert fit_population(HOTELS).parameters["simulated"]
    original_step = getattr(populations, function_name)

    def remove_simulation_then_run(*arguments):
        monkeypatch.setattr(populations, function_name, original_step)
        Simulation(HOTELS).remove()
        return original_step(*arguments)

    monkeypatch.setattr(populations, function_name, remove_simulation_then_run)
    assert fit_population(HOTELS) is None
    assert not Population.objects.exists()
    assert "simulated" not in fit_population(HOTELS).parameters


def test_the_periodic_fit_waits_an_hour_and_for_new_events(visitor_client, settings):
    settings.RECOMMENDER = {**settings.RECOMMENDER, "STRATEGY": "popular"}

    def count_versions_after(hours):
        backdated_time = F("fit_started_at") - timedelta(hours=hours)
        CatalogueState.objects.update(fit_started_at=backdated_time)
        fit_due_populations()
        return Population.objects.count()

    assert count_versions_after(0) == 0
    visitor_client.click_best_items(1, get_price, destination="paris")
    assert [count_versions_after(0), count_versions_after(0.5), count_versions_after(0.6)] == [
        1,
        1,
        2,
    ]
    Event.objects.update(created_at=F("created_at") - timedelta(days=1))
    assert count_versions_after(2) == 2


def test_the_thesis_serves_the_api_and_keeps_dropped_constraints(visitor_client, client, settings):
    settings.RECOMMENDER = {**settings.RECOMMENDER, "STRATEGY": "thesis"}
    page = visitor_client.get("hotels/", destination="paris", page_size=2).json()
    larger_page = visitor_client.get("hotels/", destination="paris", page_size=3).json()
    visitor_client.click(page["slate"], page["results"][0])
    visitor_client.click(larger_page["slate"], larger_page["results"][1])
    assert visitor_client.post("slates/", destination="paris").json()["strategy"] == "thesis"
    update_posterior(Visitor.objects.get().pk)
    statuses = {str(constraint.pk): constraint.status for constraint in Constraint.objects.all()}
    assert statuses == {page["slate"]: "dropped", larger_page["slate"]: "active"}
    call_command("fit_population", stdout=io.StringIO())
    version = Population.objects.get(strategy="thesis")
    assert request_first_slate(client)[0] == version.pk
    assert sum(
        mixture_weight for mixture_weight, _ in version.parameters["clusters"]
    ) == pytest.approx(1)


def test_exported_log_omits_promoted_items(visitor_client, tmp_path):
    pinned = str(visitor_client.get_slate(destination="paris")[1][0]["id"])
    Rule.objects.create(catalogue="hotels", action="pin", item=pinned)
    slate, hotels = visitor_client.get_slate(destination="paris")
    visitor_client.click(slate, hotels[0])
    call_command("export_choices", str(path := tmp_path / "log.csv"), "--catalogue", "hotels")
    logged_slate = read_log(path.read_text().splitlines()).slates[-1]
    assert list(logged_slate.clicked) == [False] * 6
    assert pinned not in logged_slate.shown.keys


def test_exported_log_matches_the_event_log_and_replays(visitor_client, client, tmp_path):
    slate, hotels = visitor_client.get_slate(destination="paris")
    visitor_client.click(slate, hotels[2])
    visitor_client.click(slate, hotels[3], type="dismiss")
    ApiClient(client).consent().click_best_items(3, get_price, destination="paris")
    call_command("export_choices", str(path := tmp_path / "log.csv"), "--catalogue", "hotels")
    log = read_log(path.read_text().splitlines())
    assert {"price", "amenities_bar", "place_latitude"} <= {*log.features}
    assert [sum(logged_slate.clicked) for logged_slate in log.slates] == [1, 1, 1, 1, 0]
    assert log.slates[0].clicked[2]
    assert log.slates[0].shown.values["price"] == [hotel["price"] for hotel in hotels]
    call_command("replay", str(path), "--json", stdout=(output := io.StringIO()))
    assert '"n": 2' in output.getvalue()
