"""Measure how often the taste profile names a simulated guest's traits, and a random guest's."""

import argparse
import html
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import config  # noqa: F401 (before NumPy)

# isort: split
import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

import numpy as np  # noqa: E402
from django.db import connection  # noqa: E402
from django.test import Client  # noqa: E402
from django.test.utils import setup_test_environment  # noqa: E402

from benchmarks.site.timing import print_table  # noqa: E402
from hotels.models import Hotel  # noqa: E402
from hotels.text import normalise_text  # noqa: E402
from recommender.learning import posteriors  # noqa: E402
from tests.support.factories import ApiClient, create_destination, parse_hotel_links  # noqa: E402

SEARCH, CLICK_COUNT, MAX_PAGES = "/destinations/paris/", 5, 12
GUEST_TYPES = [
    *(["cheap"], ["middle price"], ["upmarket"], ["central"], ["stars"], ["rating"]),
    *(["amenity"], ["district"], ["cheap", "central"], ["rating", "amenity"]),
]
type GuestTrait = tuple[set[int], Callable[[str], bool]]
"""The ids of the hotels that have it, and a test of whether a leaning's code names it."""


def sample_trait(name: str, hotels: Sequence[Hotel], rng: np.random.Generator) -> GuestTrait:
    """Return a trait. An amenity is one that 5% to 40% of the hotels have."""
    if name == "amenity":
        labels, counts = np.unique(
            [tag for h in hotels for tag in h.amenities or ()], return_counts=True
        )
        label = rng.choice(labels[(counts >= 0.05 * len(hotels)) & (counts <= 0.4 * len(hotels))])
        ids = {hotel.pk for hotel in hotels if label in (hotel.amenities or ())}
        return ids, f"tag:amenities:{label}".__eq__
    if name == "district":
        district = hotels[rng.integers(len(hotels))].district
        ids = {hotel.pk for hotel in hotels if hotel.district == district}
        return ids, f"area:locality:{normalise_text(district)}".__eq__
    feature, quantiles, kind = {
        "cheap": ("price", (0, 0.3), "low"),
        "middle price": ("price", (0.4, 0.65), "near"),
        "upmarket": ("price", (0.7, 1), "high"),
        "central": ("distance_km", (0, 0.3), "low"),
        "stars": ("stars", (0.75, 1), "high"),
        "rating": ("rating", (0.7, 1), "high"),
    }[name]
    values = np.array([getattr(hotel, feature) for hotel in hotels], dtype=float)
    low, high = np.nanquantile(values, quantiles)
    ids = {hotel.pk for hotel, value in zip(hotels, values, strict=True) if low <= value <= high}

    def is_named(code: str) -> bool:
        if code.startswith(f"near:{feature}:"):
            return bool(low <= float(code.split(":")[2]) <= high)
        return code == f"{kind}:{feature}:"

    return ids, is_named


def get_links(response: Any, section: str) -> Mapping[int, str]:
    return {int(link.split("/")[2]): link for link in parse_hotel_links(response, section)}


def open_matching_hotel(client: Client, hotel_ids: set[int]) -> None:
    """Open the first pick in `hotel_ids`, or else the first such result, and remove its id."""
    for page in range(1, MAX_PAGES + 1):
        response = client.get(SEARCH, {"page": page})
        for pk, link in [
            *get_links(response, "picks").items(),
            *get_links(response, "results").items(),
        ]:
            if pk in hotel_ids:
                hotel_ids.remove(pk)
                client.get(link)
                return


def read_profile(client: Client) -> list[str]:
    """Return the codes of `me/taste/`, after checking that the page has the same statements."""
    leanings = (
        ApiClient(token=client.cookies["personalise"].value).get("me/taste/").json()["leanings"]
    )
    codes = [leaning["code"] for leaning in leanings]
    page_codes = re.findall('name="leaning" value="([^"]+)"', client.get("/taste/").text)
    assert list(map(html.unescape, page_codes)) == codes
    return codes


def create_guest() -> Client:
    client = Client()
    client.post("/privacy/agree/")
    return client


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.taste_profile", description=__doc__)
    parser.add_argument(
        "--guests", type=int, default=30, help="Of each type, and 5 times as many random ones."
    )
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    posteriors.create_rng = lambda: rng.spawn(1)[0]
    create_destination("Paris", 600, seed=options.seed)
    hotels, rows = list(Hotel.objects.order_by("pk")), []
    for names in GUEST_TYPES:
        named_counts, other_count = np.zeros(len(names), dtype=int), 0
        for _ in range(options.guests):
            hotel_ids: set[int] = set()
            while len(hotel_ids) < CLICK_COUNT:
                id_sets, tests = zip(
                    *(sample_trait(name, hotels, rng) for name in names), strict=True
                )
                hotel_ids = set.intersection(*id_sets)
            client = create_guest()
            for _ in range(CLICK_COUNT):
                open_matching_hotel(client, hotel_ids)
            codes = read_profile(client)
            named_counts += [any(map(is_named, codes)) for is_named in tests]
            other_count += sum(not any(is_named(code) for is_named in tests) for code in codes)
        named = " and ".join(map(str, named_counts))
        rows.append((" and ".join(names), options.guests, named, other_count))
    named_count = 0
    for _ in range(5 * options.guests):
        client, sort = create_guest(), rng.choice(["best", "price", "rating"])
        pages = [
            client.get(SEARCH, {"sort": sort, "page": page})
            for page in range(1, rng.integers(2, 4))
        ]
        links = [link for page in pages for link in get_links(page, "results").values()]
        for link in rng.choice(links, CLICK_COUNT, replace=False):
            client.get(link)
        named_count += bool(read_profile(client))
    rows.append(("random", 5 * options.guests, str(named_count), 0))
    headings = ["Guest", "Guests", "Named for", "Other statements"]
    print_table(f"Profiles after {CLICK_COUNT} clicks, among 600 generated hotels", headings, rows)


if __name__ == "__main__":
    setup_test_environment()
    connection.creation.create_test_db(verbosity=0)
    try:
        main()
    finally:
        connection.creation.destroy_test_db(verbosity=0)
