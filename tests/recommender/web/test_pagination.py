"""Ranking a paginator's page ranks its whole list."""

import pytest
from django.core.paginator import Paginator
from django.template import engines

from recommender.host import ranked, record_event, visitor_of
from recommender.models import Slate
from tests.bookshop.models import BOOKS, Book, Magazine


def get_page(number, **options):
    return Paginator(Book.objects.order_by("pk"), 25, **options).page(number)


def test_pages_partition_the_ranking_despite_clicks(books, consenting_request):
    expected = ranked(None, books)
    actual = []
    for number in 1, 2, 3:
        items = ranked(consenting_request, get_page(number))
        slate = Slate.objects.get(pk=items[-1].pick.slate)
        assert slate.items == [str(item.pk) for item in items]
        record_event(BOOKS, visitor_of(consenting_request), "click", slate.items[-1], slate.pk)
        actual += items
    assert actual == expected
    assert [item.pick.position for item in actual] == list(range(1, 61))
    personalised = ranked(consenting_request, books)
    assert personalised != expected
    assert (
        ranked(consenting_request, get_page(1))
        + ranked(consenting_request, get_page(2, orphans=10))
        == personalised
    )


@pytest.mark.parametrize("variable", ["books", "object_list", "page_obj", "page_obj.object_list"])
def test_tag_ranks_all_pages_of_a_list_view(books, variable):
    page = get_page(2)
    context = {"page_obj": page, "object_list": page.object_list, "books": page.object_list}
    source = "{% load recommender %}{% rank " + variable + " as best %}{{ best|join:' ' }}"
    rendered = engines["django"].from_string(source).render(context)
    assert rendered.split() == [str(book) for book in ranked(None, books)[25:50]]


def test_pages_interleave_scopes_and_omit_hidden_items(
    register_catalogue, magazines, consenting_request
):
    scopes = {magazines[0].pk: "cheap", magazines[1].pk: "cheap", magazines[2].pk: "expensive"}
    register_catalogue(
        queryset=lambda self, scope: Magazine.objects.filter(
            pk__in=[key for key in scopes if scopes[key] == scope]
        ),
        scope_of=lambda self, key: scopes.get(key),
        strategy="popular",
    )
    first_page, second_page = (ranked(consenting_request, page) for page in Paginator(magazines, 2))
    assert (set(first_page), second_page) == ({magazines[0], magazines[2]}, [magazines[1]])


def test_empty_page_ranks_to_an_empty_list(consenting_request):
    assert ranked(consenting_request, get_page(1)) == []


@pytest.mark.parametrize("options", [{"size": 5}, {"size": 25, "explore": True}])
def test_options_that_would_skip_items_are_rejected(books, options):
    with pytest.raises(ValueError, match="remove size and explore"):
        ranked(None, get_page(1), **options)


def test_pages_continue_when_items_are_deleted_and_added(books, consenting_request):
    expected = ranked(None, books)
    assert ranked(consenting_request, get_page(1)) == expected[:25]
    Book.objects.filter(pk__in=[book.pk for book in [*expected[:12], expected[30]]]).delete()
    new_book = Book.objects.create(pages=100, genre="crime")
    last_page = get_page(2)
    assert not last_page.has_next()
    assert ranked(consenting_request, last_page) == [*expected[25:30], *expected[31:], new_book]


def test_overlapping_lists_have_separate_orders(books, consenting_request):
    paginators = Paginator(books, 10), Paginator(books[:40], 10)
    expected = [ranked(None, paginator.object_list)[10:20] for paginator in paginators]
    for paginator in paginators:
        book = ranked(consenting_request, paginator.page(1))[-1]
    record_event(BOOKS, visitor_of(consenting_request), "click", str(book.pk), book.pick.slate)
    assert [ranked(consenting_request, paginator.page(2)) for paginator in paginators] == expected
