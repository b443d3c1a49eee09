"""Helpers for the tests of daily totals, retention and the dashboard."""

from datetime import timedelta

from django.db.models import F, Sum

from recommender.models import DailyTotal, Event, Slate, Visitor
from recommender.visitors.lifecycle import find_visitor

COLUMNS = "shown", "clicked", "book_clicked", "booked"


def get_client_visitor(visitor_client):
    return find_visitor(visitor_client.token)


def backdate_event_log(days):
    """Move every visitor, slate and event `days` into the past."""
    for model, field in (Visitor, "consented_at"), (Slate, "created_at"), (Event, "created_at"):
        model.objects.update(**{field: F(field) - timedelta(days)})


def sum_daily_totals(facet="all", **filters):
    """Return the sums of `COLUMNS` for each value of `facet`."""
    rows = DailyTotal.objects.filter(facet=facet, **filters).values_list("value")
    return {value: tuple(sums) for value, *sums in rows.annotate(*map(Sum, COLUMNS))}
