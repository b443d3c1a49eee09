"""The demo, through a real server and Chromium."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.support.site import Site, kill_process_group, wait_until

pytestmark = pytest.mark.xdist_group("demo")


def test_click_and_back_navigation_update_the_slate(demo, page):
    page.goto(demo.url)
    page.get_by_role("link", name="Paris").click()
    page.get_by_role("button", name="Yes, personalise").click()
    expect(page.get_by_role("heading", name="Picked for you")).to_be_visible()
    picks, results = page.locator("#picks h3"), page.locator("#results h3")
    result_names = results.all_inner_texts()
    for hotels in (picks, results):
        previous_picks, name = picks.all_inner_texts(), hotels.nth(2).inner_text()
        hotels.nth(2).get_by_role("link").click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        expect(page.get_by_text("these hotels are invented")).to_be_visible()
        page.evaluate("history.back()")
        expect(results).to_have_text(result_names)
        expect(picks).not_to_have_text(previous_picks)


def test_the_printed_password_opens_the_admin(demo, page):
    page.goto(f"{demo.url}admin/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(re.search(r"the password (\S+)", demo.log.read_text())[1])
    page.get_by_role("button", name="Sign In").click()
    expect(page.get_by_role("link", name="Posteriors")).to_be_visible()


def test_the_pipeline_runs_in_process(demo):
    client = demo.client().create_visitor()
    slate = client.get_slate()
    client.click(slate, 1)
    wait_until(lambda: demo.evaluate(f"Constraint.objects.filter(pk='{slate['id']}').exists()"))
    assert (
        demo.evaluate(f"Slate.objects.get(pk='{slate['id']}').visitor.posteriors.get().rhat") > 0.9
    )


def test_concurrent_retries_are_recorded_once(demo):
    first = demo.client().create_visitor()
    slate, ids = first.get_slate(), [f"00000000-0000-4000-8000-{n:012}" for n in range(7)]

    def click_all_items(client):
        client.headers = first.headers
        for event, item in zip(ids, slate["items"], strict=True):
            body = {
                "id": event,
                "type": "click",
                "slate": slate["id"],
                "hotel": item["hotel"]["id"],
            }
            client.call("POST", "events/", body)
            client.get_slate()

    with ThreadPoolExecutor() as executor:
        list(executor.map(click_all_items, [demo.client() for _ in range(6)]))
    assert sorted(event["id"] for event in first.call("GET", "me/export/")["events"]) == ids
    assert demo.evaluate(f"Event.objects.get(pk='{ids[0]}').visitor.revision") == 7


def test_catalogue_change_invalidates_every_worker(demo):
    def get_result_counts():
        search = "hotels/?destination=paris&max_price=2"
        return {demo.client().call("GET", search)["count"] for _ in range(8)}

    assert get_result_counts() == {0}
    paris = "Destination.objects.get(slug='paris')"
    demo.evaluate(f"Hotel(external_id='x', name='X', price=1, destination={paris}).save()")
    assert get_result_counts() == {1}


@pytest.mark.slow
def test_restart_preserves_data_and_skips_the_simulation():
    with Site(REDIS_URL="") as site:
        first = site.serve("demo", "--workers", 1, "--visitors", 3).client().create_visitor()
        event = first.click(first.get_slate(), 0)["id"]
        wait_until(lambda: "Sent 3 simulated visitors" in site.log.read_text(), seconds=300)
        kill_process_group(site.server)
        second = site.serve("demo", "--workers", 1).client()
        second.headers = first.headers
        assert [
            stored_event["id"] for stored_event in second.call("GET", "me/export/")["events"]
        ] == [event]
        assert site.log.read_text() == f"Innkling is at {site.url}\n"
