"""`ranked` and the template tags."""

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db.models import Count, F, Window
from django.db.models.functions import RowNumber
from django.template import Context, Engine, engines

from recommender.host import (
    Search,
    edition_of,
    erase_visitor,
    ranked,
    recommend,
    record_event,
    visitor_of,
)
from recommender.models import Slate, Visitor
from recommender.web import querysets
from tests.bookshop.models import BOOKS, Book, Magazine, Topic

LONG_BOOKS = Book.objects.filter(pages__gt=300)
SOURCES = {
    "filtered": lambda: LONG_BOOKS.all(),
    "manager": lambda: Book.objects,
    "list": lambda: list(LONG_BOOKS.all()),
    "generator": lambda: LONG_BOOKS.iterator(),
    "sliced": lambda: Book.objects.order_by("pages")[5:25],
    "union": lambda: LONG_BOOKS.union(Book.objects.filter(genre="crime")),
    "deferred": lambda: LONG_BOOKS.only("genre"),
    "grouped": lambda: LONG_BOOKS.annotate(copies=Count("pk")).filter(copies=1),
    "raw": lambda: Book.objects.raw("SELECT * FROM bookshop_book WHERE pages < 500"),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_any_queryset_retains_its_members_in_ranked_order(books, consenting_request, kind):
    members = set(SOURCES[kind]().all() if kind == "manager" else SOURCES[kind]())
    expected = [book for book in ranked(consenting_request, books) if book in members]
    assert len(expected) == len(members) > 5
    assert ranked(consenting_request, SOURCES[kind]()) == expected
    assert ranked(consenting_request, SOURCES[kind](), 5) == expected[:5]


def test_exploration_is_stable_novel_and_within_the_queryset(books, consenting_request):
    def explore(items):
        return ranked(consenting_request, items.all(), 7, explore=True)

    seen = set()
    for items in LONG_BOOKS, Book.objects.filter(pages__lte=300), LONG_BOOKS:
        picks = explore(items)
        assert picks == explore(items.order_by("?"))
        assert len(set(picks) & set(items.all())) == 7
        assert len(set(picks) - seen) >= 2
        seen |= set(picks)
        record_event(
            BOOKS, visitor_of(consenting_request), "click", str(picks[0].pk), picks[0].pick.slate
        )
        # It stores a shortlist of the whole catalogue, which must not serve the next queryset.
        recommend(BOOKS, visitor_of(consenting_request), Search())


def test_exploration_interleaves_multiple_scopes(register_catalogue, magazines):
    querysets_by_scope = {
        "cheap": Magazine.objects.filter(price__lt=3),
        "expensive": Magazine.objects.filter(price__gt=2),
    }
    register_catalogue(
        queryset=lambda self, scope: querysets_by_scope[scope].all(),
        scope_of=lambda self, key: (
            "cheap" if querysets_by_scope["cheap"].filter(pk=key) else "expensive"
        ),
        strategy="popular",
    )
    assert ranked(None, magazines, 2, explore=True) == [magazines[0], magazines[2]]
    assert set(ranked(None, magazines, 4, scope="expensive", explore=True)) == set(magazines[2:])


def test_window_annotations_cover_the_whole_queryset(books):
    numbered = Book.objects.annotate(row=Window(RowNumber(), order_by="pk"))
    rows = {book: book.row for book in numbered.all()}
    assert [book.row == rows[book] for book in ranked(None, numbered, 5)] == [True] * 5


def test_join_duplicates_are_removed(register_catalogue, magazines):
    register_catalogue()
    magazines[1].topics.add(*(Topic.objects.create(name=name) for name in ("art", "cats")))
    assert ranked(None, Magazine.objects.filter(topics__isnull=False), 5) == [magazines[1]]


def test_empty_input_records_no_slate(consenting_request):
    assert (
        ranked(consenting_request, Book.objects.none(), 5) == ranked(consenting_request, []) == []
    )
    assert not Slate.objects.exists()


def test_items_beyond_the_recorded_limit_are_returned(books, consenting_request, monkeypatch):
    monkeypatch.setattr(querysets, "MAX_RECORDED_ITEMS", 25)
    ranking = ranked(consenting_request, Book.objects)
    assert sorted(ranking, key=str) == sorted(books, key=str)
    assert [book.pick.position for book in ranking] == list(range(1, 61))
    assert Slate.objects.get().items == [str(book) for book in ranking[:25]]
    assert ranking[25].pick.url == ranking[25].get_absolute_url()
    assert ranked(consenting_request, Book.objects, 30) == ranking[:30]


def test_input_instances_are_not_mutated(books, consenting_request):
    ranked(consenting_request, books)
    assert not any(hasattr(book, "pick") for book in books)


def test_bulk_created_items_appear_immediately(books):
    ranked(None, Book.objects)
    (new_book,) = Book.objects.bulk_create([Book(pages=100, genre="crime")])
    assert new_book in ranked(None, Book.objects)


def test_items_unhidden_by_update_appear_immediately(register_catalogue, magazines):
    register_catalogue(queryset=lambda self, scope: Magazine.objects.filter(price__lt=4))
    ranked(None, Magazine.objects)
    Magazine.objects.update(price=5 - F("price"))
    assert ranked(None, Magazine.objects) == magazines[:0:-1]


def test_items_omitted_by_rows_cause_one_reload(register_catalogue, magazines):
    catalogue = register_catalogue(rows=lambda self, scope: [{"key": magazines[0].pk, "price": 1}])
    ranked(None, magazines[:2])
    edition = edition_of(catalogue)
    assert ranked(None, magazines) == magazines[:1]
    assert edition_of(catalogue) == edition


def test_hidden_items_are_omitted(register_catalogue, magazines):
    register_catalogue(queryset=lambda self, scope: Magazine.objects.filter(price__gt=1))
    assert ranked(None, Magazine.objects) == magazines[1:]


def test_concurrently_erased_visitor_gets_an_untracked_list(books, consenting_request):
    erase_visitor(Visitor.objects.get())
    assert [book.pick.slate for book in ranked(consenting_request, books, 2)] == [None, None]


def test_anonymous_ranking_takes_four_queries(books, rf, django_assert_num_queries):
    ranked(None, Book.objects, 7)
    with django_assert_num_queries(4):
        ranked(rf.get("/"), Book.objects, 7)


def test_catalogues_of_one_model_are_selected_by_name(register_catalogue, magazines):
    cheap, other = (
        register_catalogue(),
        register_catalogue(queryset=lambda self, scope: Magazine.objects.none()),
    )
    with pytest.raises(ImproperlyConfigured, match=f"pass catalogue='{cheap.name}' or"):
        ranked(None, magazines)
    assert ranked(None, magazines, catalogue=cheap.name) == magazines
    assert ranked(None, magazines, catalogue=other) == []


def test_invalid_arguments_raise_actionable_errors(books, magazines):
    with pytest.raises(TypeError, match="without values"):
        ranked(None, Book.objects.values("pk"), 5)
    with pytest.raises(ImproperlyConfigured, match="Register a Catalogue whose model is Magazine"):
        ranked(None, magazines)
    for size in 0, -1, "5":
        with pytest.raises(ValueError, match="whole number above 0"):
            ranked(None, books, size)
    with pytest.raises(ValueError, match="1 to 50 to explore"):
        ranked(None, books, explore=True)


@pytest.mark.parametrize("tag", ["{% rank books as best %}", "{% consent_prompt %}"])
def test_tags_raise_inside_a_cached_fragment(consenting_request, tag):
    page = "{% load cache recommender %}{% cache 60 books %}" + tag + "{% endcache %}"
    with pytest.raises(ImproperlyConfigured, match="out of"):
        engines["django"].from_string(page).render({"books": []}, consenting_request)


@pytest.mark.parametrize("tag", ["{% rank books as best %}", "{% consent_prompt %}"])
@pytest.mark.parametrize("name", ["includes_fragment", "extends_cached_parent", "uses_partial"])
def test_tags_raise_inside_an_indirect_cached_fragment(consenting_request, tag, name):
    fragment = "{% load recommender %}" + tag
    cached = "{% load cache %}{% cache 60 books %}BODY{% endcache %}"
    templates = {
        "fragment": fragment,
        "includes_fragment": cached.replace("BODY", "{% include 'fragment' only %}"),
        "parent": cached.replace("BODY", "{% block main %}{% endblock %}"),
        "extends_cached_parent": "{% extends 'parent' %}{% block main %}"
        + fragment
        + "{% endblock %}",
        "uses_partial": "{% partialdef list %}"
        + fragment
        + "{% endpartialdef %}"
        + cached.replace("BODY", "{% partial list %}"),
    }
    engine = Engine(
        loaders=[("django.template.loaders.locmem.Loader", templates)],
        libraries=engines["django"].engine.libraries,
    )
    with pytest.raises(ImproperlyConfigured, match="out of"):
        engine.get_template(name).render(Context({"books": [], "request": consenting_request}))


def test_tag_renders_after_a_cached_fragment(books):
    source = "{% load cache recommender %}{% cache 60 title %}{% endcache %}"
    source += "{% rank books size=2 as best %}{{ best|length }}"
    assert engines["django"].from_string(source).render({"books": books}) == "2"


def test_rank_tag_renders_without_a_request(books):
    page = "{% load recommender %}{% rank books size=1 as best %}{{ best.0.pick.url }}"
    assert engines["django"].from_string(page).render({"books": books}).startswith("/book/")
