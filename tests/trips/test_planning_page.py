"""The "Plan a trip" page."""

import html

import pytest

from tests.trips.plans import build_plan
from trips.views.forms import build_plan_url


@pytest.mark.parametrize(
    ("plan", "status", "message"),
    [
        (build_plan({}, {"check_in": "2040-05-03"}), 400, "Stop 2, Check-in: This is before"),
        (build_plan(legs=[{"destination": "paris"}] * 6), 400, "at most 5 stops"),
        (build_plan(legs=[]), 400, "Give the dates of at least one stop."),
        (build_plan(currency="JPY"), 400, "no current exchange rate from EUR, which Paris uses"),
        (build_plan(budget=5), 200, "The cheapest costs €"),
        (build_plan({}, {"min_rating": 10}), 200, "Stop 2, Lyon: no hotel suits"),
        (build_plan({"locked_hotel": "0"}), 200, "Unlock stop 1"),
    ],
)
def test_problem_is_explained_and_the_form_keeps_its_values(cities, client, plan, status, message):
    response = client.get(build_plan_url(plan))
    assert response.status_code == status
    assert message in html.unescape(response.text)
    assert f'required value="{plan["budget"]}"' in response.text


@pytest.mark.parametrize("command", ["", "lock 9 hotel 1 0", "burn 0 hotel 1 0", "lock 0 x 1 0"])
def test_malformed_adjustment_is_rejected(cities, client, command):
    url = build_plan_url(build_plan(), "trips:adjust")
    assert client.post(url, {"do": command}).status_code == 400
