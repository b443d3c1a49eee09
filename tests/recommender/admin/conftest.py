"""Clients for the tests of the detail pages."""

import uuid

import pytest
from django.contrib.auth.models import Permission

from tests.bookshop.models import BOOKS, Book
from tests.recommender.admin.helpers import BookClient


@pytest.fixture
def book_client(db, client):
    genres = ["crime", "poetry", "<b>$x$"]
    Book.objects.bulk_create(Book(uuid.UUID(int=n), 40 + 12 * n, genres[n % 3]) for n in range(60))
    BOOKS.changed()
    return BookClient(client, "/books/", "book").consent()


@pytest.fixture
def unweighted_client(book_client, monkeypatch):
    """Return `book_client` with a strategy that has no weights, so that pages skip the charts."""
    monkeypatch.setattr(BOOKS, "strategy", "profile")
    return book_client


@pytest.fixture
def staff_client(client, django_user_model):
    user = django_user_model.objects.create_user("staff", is_staff=True)
    client.force_login(user)
    client.grant = lambda *names: user.user_permissions.add(
        *Permission.objects.filter(codename__in=names)
    )
    return client
