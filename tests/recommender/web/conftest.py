"""Fixtures for the bookshop host, whose URLconf excludes the hotel site."""

import random
import uuid

import pytest
from django.db.models.signals import m2m_changed, post_delete, post_save

from recommender.catalogues.registry import CATALOGUES
from recommender.engine.strategies.registry import STRATEGIES
from recommender.host import Catalogue, Number, agree, register
from tests.bookshop.models import BOOKS, Book, Magazine


@pytest.fixture(autouse=True)
def bookshop_urls(settings):
    settings.ROOT_URLCONF = "tests.bookshop.urls"


@pytest.fixture
def books(db):
    rng, genres = random.Random(1), ["crime", "poetry", "history", "travel"]
    created_books = Book.objects.bulk_create(
        Book(uuid.UUID(int=rng.getrandbits(128)), rng.randint(60, 900), rng.choice(genres))
        for _ in range(60)
    )
    BOOKS.changed()
    return created_books


@pytest.fixture
def consenting_request(db, rf):
    """Return a request whose visitor has consented."""
    request = rf.get("/")
    agree(request)
    return request


@pytest.fixture
def register_catalogue(monkeypatch):
    """Return a function that registers a magazine catalogue for the duration of one test."""
    registry_snapshots = [(registry, dict(registry)) for registry in (CATALOGUES, STRATEGIES)]
    for signal in post_save, post_delete, m2m_changed:
        monkeypatch.setattr(signal, "receivers", list(signal.receivers))

    def register_catalogue(**attributes):
        defaults = {"model": Magazine, "features": [Number("price", prefer=-1)]}
        # A unique name avoids hits in process-level caches.
        defaults["name"] = f"magazines-{uuid.uuid4().hex}"
        return register(type("Magazines", (Catalogue,), defaults | attributes)())

    yield register_catalogue
    for registry, entries in registry_snapshots:
        registry.clear()
        registry.update(entries)
    for signal in post_save, post_delete, m2m_changed:
        signal.sender_receivers_cache.clear()


@pytest.fixture
def magazines(db):
    """Create magazines in ascending order of price, with keys that need URL escaping."""
    titles = ["Zines & more", "Été/hiver", "007", "a?b=<c>"]
    return [
        Magazine.objects.create(title=title, price=price) for price, title in enumerate(titles, 1)
    ]
