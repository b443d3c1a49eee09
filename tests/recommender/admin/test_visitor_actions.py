"""The recompute, export, reset and erase actions."""

import pytest

from recommender.engine.taste.strategy import TasteStrategy
from recommender.models import Event, Visitor
from tests.recommender.admin.helpers import MODELS, get_admin_url


def test_recompute_reports_a_strategy_failure(book_client, admin_client, monkeypatch):
    visitor = book_client.click_books(1)
    monkeypatch.setattr(TasteStrategy, "repair", lambda *_: 1 / 0)
    page = admin_client.post(get_admin_url(visitor, "recompute"), follow=True)
    assert "The strategy failed" in page.text
    assert "An update is due" in page.text


@pytest.mark.parametrize(
    ("action", "permissions", "expected_events", "expected_visitors"),
    [
        ("recompute", ["change_posterior"], 2, 1),
        ("export", ["view_slate", "view_event", "view_constraint", "view_posterior"], 2, 1),
        ("reset", ["delete_slate", "delete_event"], 0, 1),
        ("delete", ["delete_visitor"], 0, 0),
    ],
)
def test_action_requires_its_permissions_and_a_post(
    unweighted_client, staff_client, action, permissions, expected_events, expected_visitors
):
    page = get_admin_url(unweighted_client.click_books(2), action)
    staff_client.grant("view_visitor", *permissions[1:])
    assert staff_client.post(page, {"post": "yes"}).status_code == 403
    staff_client.grant(permissions[0])
    assert staff_client.get(page).status_code == (405 if expected_events else 200)
    assert Event.objects.count() == 2
    response = staff_client.post(page, {"post": "yes"})
    assert response.status_code == 302 or len(response.json()["events"]) == 2
    assert (Event.objects.count(), Visitor.objects.count()) == (expected_events, expected_visitors)


def test_reset_preserves_the_token_and_restarts_learning(book_client, admin_client):
    slate, books = book_client.get_slate()
    book_client.click(slate, books[0], type="dismiss")
    admin_client.post(get_admin_url(book_client.click_books(3), "reset"))
    assert (book_client.visitor.seen, book_client.visitor.dismissed) == ("", "")
    assert not any(model.objects.exists() for model in MODELS[1:])
    assert book_client.click_books(1).posteriors.get().choice_count == 1
