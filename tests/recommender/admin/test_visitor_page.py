"""The visitor page, and the posterior summary on it."""

import re

import pytest

from recommender.engine.strategies.registry import STRATEGIES
from recommender.engine.taste.strategy import TasteStrategy
from recommender.learning.posteriors import load_posterior_sample, update_posterior
from recommender.models import Basis, Constraint, Posterior, Slate, Visitor
from tests.bookshop.models import BOOKS, Book
from tests.recommender.admin.helpers import get_admin_url, get_charts


def test_visitor_page_shows_utilities_in_feature_units(visitor_client, admin_client):
    visitor_client.click_best_items(5, lambda hotel: -hotel["price"], destination="paris")
    visitor = Visitor.objects.get()
    update_posterior(visitor.pk)
    Constraint.objects.filter(pk=Constraint.objects.first().pk).update(status="dropped")
    Posterior.objects.update(ess=12, rhat=1.5)
    page = admin_client.get(get_admin_url(visitor))
    chart_texts = "\n".join(get_charts(page))
    best_price = re.search(
        r"Utility by Price \(EUR\)\. Its median is highest at (\d+)", chart_texts
    )[1]
    assert int(best_price) < 120
    first, last = re.search(r"doubt about ranks went from (\d+)% to (\d+)%", chart_texts).groups()
    assert int(last) < int(first)
    assert "Utility by Distance (km)" in chart_texts
    assert "trace of" in chart_texts
    assert "ESS is 12, below 100" in page.text
    assert "the chains disagree" in page.text
    assert '<span class="badge dropped">' in page.text
    assert "% likely" in page.text
    assert page.text.count("at position") == 5
    for slate in Slate.objects.all():
        assert get_admin_url(slate) in page.text


def test_thesis_strategy_shows_marginals_and_pairs(visitor_client, admin_client, settings):
    settings.RECOMMENDER = settings.RECOMMENDER | {"STRATEGY": "thesis"}
    visitor_client.click_best_items(1, lambda hotel: hotel["price"], destination="paris")
    update_posterior(Visitor.objects.get().pk)
    chart_texts = get_charts(admin_client.get(get_admin_url(Visitor.objects.get())))
    assert sum("distribution of the weight" in text for text in chart_texts) >= 4
    assert "Each pair of weights" in chart_texts


@pytest.mark.parametrize("name", sorted(set(STRATEGIES) - {"taste", "thesis", "hybrid"}))
def test_pages_render_for_a_strategy_without_weights(book_client, admin_client, monkeypatch, name):
    monkeypatch.setattr(BOOKS, "strategy", name)
    visitor = book_client.click_books(1)
    assert "no weights to draw" in admin_client.get(get_admin_url(visitor)).text
    page = admin_client.get(get_admin_url(Slate.objects.latest("created_at")))
    assert "no sum over features" in page.text
    assert "See the log" not in page.text


def test_visitor_page_renders_without_events(book_client, admin_client):
    assert "Nothing has been shown" in admin_client.get(get_admin_url(book_client.visitor)).text
    book_client.get_slate()
    assert "served from the prior" in admin_client.get(get_admin_url(book_client.visitor)).text


def test_corrupt_posterior_is_reported_and_recompute_repairs_it(book_client, admin_client):
    visitor = book_client.click_books(1)
    Posterior.objects.update(draws=b"junk", basis_version="bad", population_version=999)
    Basis.objects.create(pk="bad", definition={})
    page = admin_client.get(get_admin_url(visitor))
    for text in ("posterior is damaged", "basis of that time is lost", "999 has been deleted"):
        assert text in page.text
    assert any(">&lt;b&gt;$x$<" in svg for svg in get_charts(page).values())
    assert "<b>$x$" not in page.text
    admin_client.post(get_admin_url(visitor, "recompute"))
    assert load_posterior_sample(Posterior.objects.get()).choice_count == 1


def test_pages_render_with_a_failing_strategy_or_an_empty_catalogue(
    book_client, admin_client, monkeypatch
):
    instances = book_client.click_books(1), Slate.objects.first(), Posterior.objects.get()
    monkeypatch.setattr(TasteStrategy, "repair", lambda *_: 1 / 0)
    for instance in instances:
        assert "failed with ZeroDivisionError" in admin_client.get(get_admin_url(instance)).text
    Book.objects.all().delete()
    for instance in instances:
        assert "has no books left" in admin_client.get(get_admin_url(instance)).text


def test_visitor_input_is_escaped(visitor_client, admin_client):
    slate, _ = visitor_client.get_slate(destination="paris", amenities=["<script>"])
    for instance in (Slate.objects.get(pk=slate), Visitor.objects.get()):
        page = admin_client.get(get_admin_url(instance)).text
        assert "&lt;script&gt;" in page
        assert "<script>" not in page


def test_each_section_requires_its_view_permission(unweighted_client, staff_client):
    page = get_admin_url(unweighted_client.click_books(1))
    assert staff_client.get(page).status_code == 403
    staff_client.grant("view_visitor", "change_visitor")
    assert staff_client.post(page).status_code == 403
    for permission, text in [
        ("view_slate", "Timeline"),
        ("view_event", "at position"),
        ("view_posterior", "What the model believes"),
    ]:
        assert text not in staff_client.get(page).text
        staff_client.grant(permission)
        assert text in staff_client.get(page).text
