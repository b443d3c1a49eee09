"""The layout of every custom admin page in Chromium, which a Django upgrade can silently break."""

import re

import pytest

from tests.support.site import wait_until

pytestmark = pytest.mark.xdist_group("demo")

SETUP_SCRIPT = """
from django.utils import timezone
experiment = Experiment.objects.create(
    catalogue="hotels", name="Layout", arm_a="popular", arm_b="taste", ended_at=timezone.now()
)
Slate.objects.filter(pk="{slate_id}").update(experiment=experiment, arm="B")
"""
MEASURE_LAYOUT = """() => {
    const getWidth = selector => document.querySelector(selector)?.clientWidth;
    const breadcrumbs = document.querySelector(".breadcrumbs");
    const titles = document.querySelector(".titles-and-tools");
    return {
        breadcrumbBackground: getComputedStyle(breadcrumbs).backgroundColor,
        breadcrumbPadding: getComputedStyle(breadcrumbs).padding,
        overflow: document.documentElement.scrollWidth - innerWidth,
        contentOverflow: document.querySelector("main").scrollWidth - getWidth("main"),
        findingsWidth: getWidth("#findings"),
        contentWidth: titles.clientWidth,
    };
}"""


@pytest.fixture(scope="module")
def page_paths(demo):
    """Create a row for each page, and return the pages' paths under /admin/."""
    client = demo.client().create_visitor()
    slate = client.get_slate()
    event_id = client.click(slate, 1)["id"]
    wait_until(lambda: demo.evaluate(f"Constraint.objects.filter(pk='{slate['id']}').exists()"))
    demo.run("shell", "-c", SETUP_SCRIPT.format(slate_id=slate["id"]))
    visitor_id, posterior_id, experiment_id, population_id = demo.evaluate(
        f"[(row := Slate.objects.get(pk='{slate['id']}')).visitor_id,"
        " row.visitor.posteriors.get().pk, row.experiment_id,"
        " Population.objects.create(catalogue='hotels', strategy='unused', visitor_count=1,"
        " parameters={'clusters': [[1, 'cheap']]}).pk]"
    )
    object_ids = {
        "visitor": visitor_id,
        "slate": slate["id"],
        "event": event_id,
        "constraint": slate["id"],
        "posterior": posterior_id,
        "experiment": experiment_id,
        "population": population_id,
    }
    yield [
        *(f"recommender/{model}/{pk}/change/" for model, pk in object_ids.items()),
        f"recommender/visitor/{visitor_id}/reset/",
        "recommender/dailytotal/",
        "recommender/slate/",
        "recommender/rule/add/?q=hotel",
        f"recommender/rule/add/?catalogue=hotels&item={slate['items'][0]['hotel']['id']}",
        "hotels/hotel/import/",
    ]
    demo.evaluate(f"Population.objects.filter(pk={population_id}).delete()[0]")


@pytest.mark.parametrize("width", [375, 1280])
def test_custom_pages_match_the_stock_layout_and_fit_the_viewport(
    demo, new_page, page_paths, width
):
    page = new_page(viewport={"width": width, "height": 800})
    page.goto("/admin/auth/group/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(re.search(r"the password (\S+)", demo.log.read_text())[1])
    page.get_by_role("button", name="Sign In").click()
    page.wait_for_url("**/admin/auth/group/")
    stock_layout = page.evaluate(MEASURE_LAYOUT)
    for path in page_paths:
        assert page.goto(f"/admin/{path}").status == 200, path
        # Only an experiment without results has this button.
        for button in page.get_by_role("button", name="Refresh the results").all():
            with page.expect_navigation():
                button.click()
        layout = page.evaluate(MEASURE_LAYOUT)
        for key in ("breadcrumbBackground", "breadcrumbPadding"):
            assert layout[key] == stock_layout[key], path
        assert layout["overflow"] <= 0, path
        assert layout["contentOverflow"] <= 0, path
        if "/experiment/" in path:
            assert layout["findingsWidth"] == min(layout["contentWidth"], 760)
