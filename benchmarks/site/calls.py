"""Time every API endpoint and every page, on each database."""

import re
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from benchmarks.site import pages
from benchmarks.site.sites import DESTINATION, FIRST_NIGHT, PASSWORD, STAFF_USERNAME, BenchmarkSite
from benchmarks.site.timing import BASELINE, LatencyTimer, print_table
from benchmarks.site.visitors import SimulatedClient
from tests.support.site import HttpClient


def measure(sites: Sequence[BenchmarkSite], visitor_count: int) -> None:
    api_timers, page_timers = [LatencyTimer() for _ in sites], [LatencyTimer() for _ in sites]
    for index in range(visitor_count):
        for site, api_timer, page_timer in zip(sites, api_timers, page_timers, strict=True):
            _time_visitor_requests(
                SimulatedClient(site, 4 * 10**6 + index).run_rounds(10), index, api_timer
            )
            pages.time_visitor_pages(site, index, page_timer)
            site.wait_for_updates()
    for site, api_timer, page_timer in zip(sites, api_timers, page_timers, strict=True):
        site.evaluate(
            f"User.objects.create_superuser({STAFF_USERNAME!r}, password={PASSWORD!r}).pk"
        )
        pages.time_admin_pages(site, page_timer)
        _time_staff_requests(site, api_timer)
    headings = ["", *(f"{site.name}: {unit}" for site in sites for unit in ("ms", "× floor"))]
    for title, timers in (("API calls", api_timers), ("Pages", page_timers)):
        rows = (
            [
                name,
                *(
                    figure
                    for stage_timer in timers
                    for figure in (
                        stage_timer.get_median_ms(name),
                        stage_timer.get_baseline_ratio(name),
                    )
                ),
            ]
            for name in timers[0]
        )
        print_table(f"{title}, at the median", headings, rows)


def _time_request(
    client: HttpClient, timer: LatencyTimer, request_line: str, body: Any = None, suffix: str = ""
) -> Any:
    name = re.sub("/[0-9a-f-]+/", "/ID/", request_line.partition("?")[0])
    return timer.time(f"`{name}`{suffix}", client.call, *request_line.split(), body)


def _time_visitor_requests(
    simulated_client: SimulatedClient, index: int, timer: LatencyTimer
) -> None:
    def send_request(request_line: str, body: Any = None, suffix: str = "") -> Any:
        return _time_request(simulated_client.client, timer, request_line, body, suffix)

    search, slate = (
        f"?destination={DESTINATION}&max_price={150 + index}",
        simulated_client.current_slate,
    )
    hotel = slate["items"][0]["hotel"]["id"]
    for _ in range(3):
        simulated_client.time_baseline(timer)
    send_request("POST slates/", simulated_client.search)
    send_request("GET destinations/")
    send_request(f"GET hotels/{search}")
    results = send_request(f"GET hotels/{search}&sort=best&page_size=100", note=", 100 by taste")
    send_request(f"GET hotels/filters/{search}")
    send_request(f"GET hotels/near-misses/{search}")
    send_request(f"GET hotels/{hotel}/")
    send_request(f"GET hotels/{hotel}/similar/")
    send_request(
        "POST rankings/",
        {"hotels": list(map(int, simulated_client.row_by_key))[:1000]},
        ", of 1,000",
    )
    event = send_request("POST events/", {"type": "click", "slate": slate["id"], "hotel": hotel})
    send_request(f"DELETE events/{event['id']}/")
    click = {"type": "click", "slate": results["slate"], "time": datetime.now(UTC).isoformat()}
    events = [
        click | {"id": str(uuid.uuid4()), "hotel": result["id"]}
        for result in results["results"][:20]
    ]
    send_request("POST events/batch/", {"events": events}, ", of 20")
    send_request(f"PUT me/saved/{hotel}/", {})
    send_request(f"POST hotels/{hotel}/book/", {})
    for path in ("events/", "me/saved/", "me/viewed/", "me/taste/", "me/export/"):
        send_request(f"GET {path}")
    send_request(f"DELETE me/saved/{hotel}/")
    send_request("POST me/taste/forget/", {"hotel": hotel})
    send_request("POST me/taste/new-trip/")
    if index >= 3:
        # More sign-ups would exceed their rate limit.
        send_request("DELETE me/")
        return
    account = {"username": f"app{index}", "password": PASSWORD}
    _set_token(simulated_client.client, send_request("POST account/sign-up/", account))
    send_request("GET account/")
    send_request("POST account/sign-out/")
    _set_token(simulated_client.client, send_request("POST account/sign-in/", account))
    change = {"password": PASSWORD, "new_password": PASSWORD[::-1]}
    _set_token(simulated_client.client, send_request("POST account/password/", change))
    send_request("POST account/delete/", {"password": PASSWORD[::-1]})


def _time_staff_requests(site: BenchmarkSite, timer: LatencyTimer) -> None:
    client, visitor, hotels = site.client(), site.client().create_visitor(), site.hotels[:1000]
    _set_token(
        client,
        client.call("POST", "account/sign-in/", {"username": STAFF_USERNAME, "password": PASSWORD}),
    )
    for repetition in range(3):
        timer.time(BASELINE, visitor.call, "POST", "visitors/")
        reference = visitor.call("POST", f"hotels/{hotels[repetition]['id']}/book/", {})[
            "reference"
        ]
        _time_request(client, timer, f"PUT staff/bookings/{reference}/", {"status": "confirmed"})
        prices = [
            {"external_id": result["external_id"], "price": result["price"] + repetition}
            for result in hotels
        ]
        rates = [price | {"date": FIRST_NIGHT.isoformat()} for price in prices]
        _time_request(client, timer, "POST staff/hotels/", {"hotels": prices}, ", of 1,000")
        _time_request(client, timer, "POST staff/rates/", {"rates": rates}, ", of 1,000")
        timer.time("The first slate after such a change", visitor.get_slate)
        timer.time("`GET schema/`", client.fetch, "GET", "/api/v1/schema/")


def _set_token(client: HttpClient, response: dict[str, Any]) -> None:
    client.headers["Authorization"] = f"Bearer {response['token']}"
