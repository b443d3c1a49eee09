"""Helpers for the tests of the detail pages."""

import base64
import re

from recommender.learning.posteriors import update_posterior
from recommender.models import Constraint, Event, Posterior, Slate, Visitor
from tests.bookshop.models import Book
from tests.support.factories import ApiClient

MODELS = Visitor, Slate, Event, Constraint, Posterior


def get_admin_url(instance, action="change"):
    return f"/admin/recommender/{instance._meta.model_name}/{instance.pk}/{action}/"


def get_charts(response):
    """Return each chart's SVG source, by its alt text."""
    results = re.findall(r'alt="([^"]+)" src="data:image/svg\+xml;base64,([^"]+)"', response.text)
    return {text: base64.b64decode(svg).decode() for text, svg in results}


class BookClient(ApiClient):
    """An API client of the book catalogue, whose two features are quick to plot."""

    def click_books(self, rounds, sign=1):
        """Click the longest book of each slate, or the shortest if `sign` is -1, then update."""
        pages = {str(pk): count for pk, count in Book.objects.values_list("pk", "pages")}
        self.click_best_items(rounds, lambda book: sign * pages[book["id"]])
        update_posterior(self.visitor.pk)
        return self.visitor

    @property
    def visitor(self):
        return Visitor.objects.earliest("pk")
