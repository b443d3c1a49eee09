"""Factories of generated hotels, an in-process API client, and page parsers."""

import html
import io
import re

from django.core.management import call_command
from django.test import Client

from hotels.demo import generate_hotel_rows
from hotels.features import FEATURES, build_feature_row
from hotels.models import Destination, Hotel
from hotels.signals import hotels_changed
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.types import Items
from recommender.engine.feedback.choices import Choice

PASSWORD = "a long and unusual phrase"


def create_destination(name, size, price_factor=1, seed=1, **fields):
    """Create a destination with `size` generated hotels."""
    fields = {"currency": "EUR", **fields}
    destination = Destination.objects.create(name=name, slug=name.lower(), **fields)
    hotels = []
    for index, row in enumerate(generate_hotel_rows(seed, size)):
        del row["id"], row["city"], row["currency"]
        row["price"] *= price_factor
        hotels.append(Hotel(**row, external_id=f"{name}-{index}", destination=destination))
    Hotel.objects.bulk_create(hotels)
    hotels_changed.send(sender=Hotel)
    return destination


def build_item_index(hotels, scope="town"):
    """Return an `ItemIndex` of hotel rows, without using the database."""
    rows = (build_feature_row(index, hotel) for index, hotel in enumerate(hotels))
    return ItemIndex(FEATURES, Items.from_rows(FEATURES, rows), scope)


def build_choice(item_index, rows, strengths, **fields):
    return Choice(item_index.items.take(list(rows)), tuple(strengths), item_index.basis, **fields)


class ApiClient:
    """A client of the API, through Django's test client."""

    def __init__(self, client=None, root="/api/v1/", item="hotel", token=None):
        self.client, self.root, self.item, self.headers = client or Client(), root, item, {}
        if token:
            self.set_token(token)

    def set_token(self, token):
        self.token, self.headers = token, {"Authorization": f"Bearer {token}"}
        return self

    def consent(self):
        """Create a visitor, and send their token from now on."""
        return self.set_token(self.post("visitors/").json()["token"])

    def authenticate(self, action, username="ada", password=PASSWORD):
        """Call `sign-up` or `sign-in`, and send the account's token from now on."""
        response = self.post(f"account/{action}/", username=username, password=password)
        assert response.status_code < 300, response.json()
        return self.set_token(response.json()["token"])

    def get(self, path, **query):
        return self.client.get(self.root + path, query, headers=self.headers)

    def post(self, path, /, **body):
        return self.client.post(self.root + path, body, "application/json", headers=self.headers)

    def put(self, path, **body):
        return self.client.put(self.root + path, body, "application/json", headers=self.headers)

    def delete(self, path):
        return self.client.delete(self.root + path, headers=self.headers)

    def get_result_ids(self, path, **query):
        return [result["id"] for result in self.get(path, **query).json()["results"]]

    def get_export(self):
        return self.get("me/export/").json()

    def get_slate(self, **search):
        """Request a slate, and return its id and its items."""
        response = self.post("slates/", **search)
        assert response.status_code < 300, response.json()
        slate = response.json()
        return slate["id"], [entry[self.item] for entry in slate["items"]]

    def click(self, slate, item, **extra_fields):
        return self.post(
            "events/", **{"type": "click", "slate": slate, self.item: item["id"], **extra_fields}
        )

    def click_best_items(self, round_count, get_utility, **search):
        """Click the best item of `round_count` slates, and return the next slate's items."""
        for _ in range(round_count):
            slate, items = self.get_slate(**search)
            assert self.click(slate, max(items, key=get_utility)).status_code == 201
        return self.get_slate(**search)[1]


def create_server_client():
    """Return an API client with a new key that has every scope."""
    stdout = io.StringIO()
    call_command("create_api_key", "search", stdout=stdout, stderr=io.StringIO())
    return ApiClient(token=stdout.getvalue().splitlines()[-1])


def get_error(response):
    """Return the status, field and code of a response's only error."""
    (error,) = response.json()["errors"]
    return response.status_code, error["field"], error["code"]


def parse_hotel_links(response, section):
    """Return the URLs of the hotels in one section of a page."""
    section_html = response.text.partition(f'<section id="{section}"')[2].partition("</section>")[0]
    return [html.unescape(link) for link in re.findall(r'href="(/hotels/[^"]+)"', section_html)]


def parse_hotel_ids(response, section):
    return [int(link.split("/")[2]) for link in parse_hotel_links(response, section)]


def submit_card_action(client, link, action, **extra_fields):
    """Submit the card button `action` of the hotel at `link`."""
    path, _, query = link.partition("?")
    return client.post(f"{path}mark/?{query}", {"do": action, "next": "/", **extra_fields})
