"""A second catalogue, with UUID keys, in the same site as the hotels."""

import random
import uuid

import pytest

from recommender.host import Search, recommend, register
from recommender.models import Posterior
from tests.bookshop.models import BOOKS, Book, Books
from tests.support.factories import ApiClient, get_error


@pytest.fixture
def books(db):
    rng, genres = random.Random(1), ["crime", "poetry", "history", "travel", "cookery"]
    created_books = Book.objects.bulk_create(
        Book(uuid.UUID(int=rng.getrandbits(128)), rng.randint(60, 900), rng.choice(genres))
        for _ in range(400)
    )
    BOOKS.changed()
    return {str(book.pk): book for book in created_books}


def test_slates_learn_from_clicks(books, client):
    def compute_utility(item):
        return books[item["id"]].pages + 1000 * (books[item["id"]].genre == "poetry")

    slate = ApiClient(client, "/books/", "book").consent().click_best_items(15, compute_utility)
    slate_books = [books[item["id"]] for item in slate]
    assert sum(book.genre == "poetry" and book.pages > 450 for book in slate_books) >= 4


def test_history_is_separate_for_each_catalogue(books, visitor_client, client):
    book_client = ApiClient(client, "/books/", "book")
    book_client.headers = visitor_client.headers
    book_client.click_best_items(2, lambda book: 0)
    visitor_client.click_best_items(1, lambda hotel: 0, destination="paris")
    assert dict(Posterior.objects.values_list("catalogue", "choice_count")) == {
        "books": 2,
        "hotels": 1,
    }
    assert get_error(visitor_client.click(book_client.get_slate()[0], {"id": 1})) == (
        400,
        "slate",
        "unknown_slate",
    )


def test_save_and_delete_invalidate_the_catalogue(db):
    book = Book.objects.create(pages=None, genre="crime")
    assert [entry.key for entry in recommend(BOOKS, None, Search()).entries] == [str(book.pk)]
    book.delete()
    assert recommend(BOOKS, None, Search()).entries == []


def test_duplicate_catalogue_name_is_rejected():
    with pytest.raises(ValueError, match="already a catalogue named 'books'"):
        register(Books())
