import base64
import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from hotels.catalogue import HOTELS
from recommender import failures
from recommender.admin.plots import rates
from recommender.background import jobs
from recommender.host import record_event
from recommender.learning.population_versions import activate_population
from recommender.models import Population, RollupState, Slate, Visitor
from recommender.reporting.rollup import refresh_totals
from tests.support.event_log import backdate_event_log, get_client_visitor
from tests.support.factories import ApiClient

DASHBOARD_URL = "/admin/recommender/dailytotal/"


@pytest.fixture
def without_charts(monkeypatch):
    """Skip the rate charts, which dominate the page's cost and have their own test."""
    monkeypatch.setattr(rates, "build_breakdowns", lambda report: [])


def get_text(response):
    assert response.status_code == 200
    return " ".join(strip_tags(response.text.replace("<", " <")).split())


def get_svg(response):
    return "".join(
        base64.b64decode(svg).decode() for svg in re.findall(r'base64,([^"]+)', response.text)
    )


def create_active_population(**fitted):
    version = Population.objects.create(
        catalogue="hotels", strategy="taste", visitor_count=40, parameters=fitted
    )
    activate_population("hotels", "taste", version.pk)
    return version


def test_rates_are_broken_down_by_day_strategy_position_and_earlier_clicks(
    visitor_client, admin_client
):
    slate, hotels = visitor_client.get_slate(destination="paris")
    visitor_client.click(slate, hotels[1])
    visitor_client.click(slate, hotels[1], type="book_click")
    record_event(
        HOTELS,
        get_client_visitor(visitor_client),
        "booking",
        str(hotels[1]["id"]),
        Slate.objects.get().pk,
    )
    backdate_event_log(2)
    for _ in range(3):
        visitor_client.get_slate(destination="paris")
    assert "The first count has not finished" in get_text(admin_client.get(DASHBOARD_URL))

    response = admin_client.post(DASHBOARD_URL, follow=True)
    page, shown_keys = get_text(response), {key for row in Slate.objects.all() for key in row.items}
    assert f"As of {RollupState.objects.get(pk='hotels').as_of:%-d %b %Y, %H:%M} UTC" in page
    assert "Lists shown 4 Click rate 25.0% 1 list Book click rate 25.0% 1 list" in page
    assert f"{len(shown_keys) / 300:.1%} {len(shown_keys)} of 300 items" in page
    full_rate, quarter_rate, zero_rate = (
        " ".join([cell] * 3) for cell in ("100.0% (1)", "25.0% (1)", "0.0% (0)")
    )
    assert re.search(
        rf"1 {re.escape(full_rate)} \d+ \w+ 0 – \(0\) .*? 3 {re.escape(zero_rate)}", page
    )
    assert f"Picks: taste 4 {quarter_rate}" in page
    assert f"1 4 {zero_rate} 2 4 {quarter_rate} 3 4 {zero_rate}" in page
    assert f"0 1 {full_rate} 1 3 {zero_rate}" in page
    assert get_svg(response).count("Confirmed booking, % of") == 4


def test_filters_separate_catalogues_periods_and_simulated_visitors(
    visitor_client, admin_client, without_charts
):
    visitor_client.get_slate(destination="paris")
    backdate_event_log(10)
    visitor_client.get("hotels/", destination="paris")
    Visitor.objects.update(simulated=True)
    refresh_totals()
    assert "2 of these 2 lists were shown to simulated" in get_text(admin_client.get(DASHBOARD_URL))
    for query, slate_count in [
        ({"days": 7}, 1),
        ({"kind": "picks"}, 1),
        ({"strategy": "popular"}, 0),
        ({"visitors": "real"}, 0),
        ({"catalogue": "books"}, 0),
    ]:
        assert f"Lists shown {slate_count} " in get_text(admin_client.get(DASHBOARD_URL, query))


def test_item_shown_to_real_and_simulated_visitors_counts_once(
    visitor_client, client, admin_client, without_charts
):
    visitor_client.get("hotels/", destination="paris", sort="price", page_size=5)
    Visitor.objects.update(simulated=True)
    ApiClient(client).consent().get("hotels/", destination="paris", sort="price", page_size=3)
    refresh_totals()
    for visitors, item_count in ("", 5), ("real", 3), ("simulated", 5):
        assert f" {item_count} of 300 items" in get_text(
            admin_client.get(DASHBOARD_URL, {"visitors": visitors})
        )


@pytest.mark.parametrize("query", [{"days": "9" * 30}, {"catalogue": "<i>"}, {"strategy": "\0"}])
def test_invalid_filter_is_rejected(admin_client, query):
    response = admin_client.get(DASHBOARD_URL, query)
    assert response.status_code == 400
    assert "errornote" in response.text
    assert "<i>" not in response.text


def test_dashboard_shows_fallbacks_lag_failures_and_stale_totals(
    visitor_client, admin_client, settings, without_charts
):
    settings.RECOMMENDER = settings.RECOMMENDER | {"STRATEGY": "profile"}
    visitor_client.click_best_items(1, lambda hotel: hotel["price"], destination="paris")
    backdate_event_log(1)
    failures.record_failure("<b>update", ValueError("private"))
    refresh_totals()
    RollupState.objects.update(as_of=F("as_of") - timedelta(hours=3))
    response = admin_client.get(DASHBOARD_URL)
    page = get_text(response)
    assert "Fallbacks 50.0% 1 list" in page
    assert "profile nothing_liked popular 1 100.0% (1)" in page
    assert re.search(r"Lag 86,\d{3} s .* Waiting 1 .* Failures 1 ", page)
    assert "&lt;b&gt;update ValueError 1" in page
    assert "These totals are 3 hours old" in page


def test_dashboard_requires_permissions_and_plots_the_active_clusters(
    db, client, django_user_model
):
    clusters, favourites = [(0.7, "cheap <b>$1$"), (0.3, "plush")], [{"price": 0.07}, {"price": 1}]
    create_active_population(
        clusters=clusters, favourites=favourites, held_out={"before": 1.9, "after": 1.5}
    )
    staff = django_user_model.objects.create_user("staff", is_staff=True)
    client.force_login(staff)
    assert client.get(DASHBOARD_URL).status_code == client.post(DASHBOARD_URL).status_code == 403
    staff.user_permissions.add(Permission.objects.get(codename="view_dailytotal"))
    assert "Clusters" not in get_text(client.get(DASHBOARD_URL))
    staff.user_permissions.add(Permission.objects.get(codename="view_population"))
    response = client.get(DASHBOARD_URL, {"catalogue": "hotels"})
    assert "taste Live 40 1.500, from 1.900" in get_text(response)
    assert "<b>" not in response.text
    for text in ">1. cheap &lt;b&gt;$1$<", ">70%<", ">7<":
        assert text in get_svg(response)


def test_query_count_is_independent_of_event_log_size(visitor_client, admin_client, without_charts):
    def count_queries():
        refresh_totals()
        with CaptureQueriesContext(connection) as queries:
            for url in DASHBOARD_URL, "/admin/recommender/population/":
                get_text(admin_client.get(url))
        return len(queries)

    visitor_client.click_best_items(1, lambda hotel: hotel["price"], destination="paris")
    create_active_population()
    count_queries()  # Warm the caches.
    baseline = count_queries()
    for _ in range(3):
        backdate_event_log(1)
        visitor_client.get("hotels/", destination="paris")
        failures.record_failure("update", ValueError())
        create_active_population()
    assert count_queries() == baseline


def test_dashboard_works_without_time_zone_support(settings, paris, admin_client, without_charts):
    settings.USE_TZ, settings.TIME_ZONE = False, "Asia/Tokyo"
    ApiClient(admin_client).consent().get_slate(destination="paris")
    jobs.run_if_due(jobs.CATCH_UP)
    assert "Lists shown 1 " in get_text(admin_client.post(DASHBOARD_URL, follow=True))
