"""The slate page and its reconstructed scores."""

import base64
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from recommender.admin.plots.posterior import plot_contributions
from recommender.candidates.context import get_serving_context
from recommender.engine.candidates.filters import Search
from recommender.engine.strategies.hybrid import HybridStrategy
from recommender.learning.posteriors import load_posterior_sample
from recommender.models import Experiment, Posterior, Slate
from recommender.reporting.attribution import explain_slate
from recommender.serving.search import BEST, browse
from tests.bookshop.models import BOOKS, Book
from tests.recommender.admin.helpers import get_admin_url, get_charts


def test_slate_is_explained_by_the_posterior_at_serving_time(book_client, admin_client):
    visitor = book_client.click_books(6)
    slate, posterior = (
        Slate.objects.latest("created_at"),
        load_posterior_sample(Posterior.objects.get()),
    )
    context = get_serving_context(BOOKS, "")
    served_scores = context.strategy.score_index(context.item_index, posterior)
    served_scores = served_scores[[context.item_index.row_by_key[key] for key in slate.items]]
    book_client.click_books(12, sign=-1)
    Book.objects.update(pages=100, genre="crime")
    BOOKS.changed()

    explanation = explain_slate(slate, "", "taste")
    assert explanation.choice_count == 6
    assert not explanation.warnings
    assert explanation.scores == pytest.approx(
        served_scores, abs=0.1 * float(np.ptp(served_scores)) + 0.3
    )
    assert not explanation.extra_terms
    assert sum(explanation.contributions.values()) == pytest.approx(explanation.scores, abs=1e-4)
    page = admin_client.get(get_admin_url(slate))
    assert "A reconstruction" in page.text
    assert get_admin_url(visitor) in page.text
    assert f"{explanation.contributions['pages'][0]:+.2f}" in page.text
    assert ">Genre<" in get_charts(page)["What each feature adds to each score"]


def test_features_that_differ_only_in_unit_get_separate_columns(
    book_client, admin_client, monkeypatch
):
    labels = {"pages": "Size (sheets)", "genre": "Size (format)"}
    monkeypatch.setattr(BOOKS, "labels", lambda scope: labels)
    book_client.click_books(1)
    page = admin_client.get(get_admin_url(Slate.objects.latest("created_at")))
    (table,) = page.context["score_tables"]
    assert table["terms"] == ["Size (pages)", "Size (genre)"]
    for row in table["rows"]:
        assert sum(row["terms"]) == pytest.approx(row["score"], abs=1e-4)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_score_chart_accepts_any_title_and_uses_distinct_colours():
    titles = ["東京" * 20, "Bell\x07 \x0bInn\ufffe"]
    terms = {f"Part {n}": np.ones(2) for n in range(20)}
    image = plot_contributions(titles, terms, np.full(2, 20))
    svg = base64.b64decode(re.search(r'base64,([^"]+)', image)[1]).decode()
    text = "".join(ElementTree.fromstring(svg).itertext())
    assert "1. 東京東京" in text
    assert "2. Bell Inn" in text
    assert len(set(re.findall(r"fill: (#\w+)", svg)) - {"#ffffff"}) == len(terms)


def test_hybrid_collaborative_term_has_its_own_column(book_client, admin_client, monkeypatch):
    monkeypatch.setattr(BOOKS, "strategy", "hybrid")
    monkeypatch.setattr(
        HybridStrategy, "_compute_lifts", lambda self, posterior, items: np.full(len(items), 77.0)
    )
    book_client.get_slate()
    page = admin_client.get(get_admin_url(Slate.objects.get())).text
    assert ">Crowd</th>" in page
    assert page.count('<td class="number">+77.00</td>') == 7


def test_every_slate_kind_renders(unweighted_client, admin_client):
    visitor = unweighted_client.click_books(1)
    unweighted_client.post("events/", type="save", book=str(Book.objects.first().pk))
    for order in (BEST, "-pages"):
        browse(BOOKS, visitor, Search(), order)
    Experiment.objects.create(
        catalogue="books", name="Draft", design="interleaving", arm_a="sort:pages", arm_b="case"
    )
    unweighted_client.click_books(1)
    slates = Slate.objects.order_by("created_at")[2:6]
    link, best, plain, drafted = (admin_client.get(get_admin_url(slate)).text for slate in slates)
    assert "reached by a link" in link
    assert "scored them" not in link
    assert "How profile scored" in best
    assert "takes the site's present one" in best
    assert "highest pages first" in plain
    assert "scored them" not in plain
    assert "How case (arm B) scored" in drafted
    assert "drafted by A" in drafted
    for posterior in visitor.posteriors.all():
        page = admin_client.get(get_admin_url(visitor), {"posterior": posterior.pk})
        assert "no weights to draw" in page.text
        assert "damaged" not in page.text


def test_reason_codes_are_rendered_as_sentences(unweighted_client, admin_client):
    unweighted_client.click_books(1)
    reasons = [["high:pages:", "exploring::"], ["liked::<b>{A}: B"], ["New to you"], ["own:x:"]]
    Slate.objects.update(reasons=reasons)
    page = admin_client.get(get_admin_url(Slate.objects.first())).text
    assert ">They tend to open ones that are high in pages. A long shot, in case" in page
    for text in "Because they liked &lt;b&gt;{A}: B", "New to you", "own:x:":
        assert f">{text}<" in page
