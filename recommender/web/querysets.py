"""Rank a host's queryset, list or page, and return the host's model instances."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from django.core.exceptions import ImproperlyConfigured
from django.core.paginator import Page
from django.db.models import Manager, Model, QuerySet
from django.db.models.query import ModelIterable
from django.http import HttpRequest

from recommender.candidates.item_cache import group_keys_by_scope
from recommender.catalogues.base import Catalogue
from recommender.catalogues.registry import CATALOGUES
from recommender.checks import require_page_integration
from recommender.engine.candidates.filters import Search
from recommender.exceptions import VisitorErasedError
from recommender.models import Visitor
from recommender.serving.pagination import rank_page
from recommender.serving.reranking import rank
from recommender.serving.results import Entry
from recommender.serving.slates import MAX_SLATE_SIZE, recommend
from recommender.web.bulk_writes import reload_if_items_added
from recommender.web.consent import observed
from recommender.web.links import Link

MAX_RECORDED_ITEMS = 1000
type TrackedEntries = list[tuple[Entry, UUID | None]]
"""Each entry with the id of the slate that records it."""


@dataclass(frozen=True)
class Pick:
    """An item's position in a ranked list, and its click-tracking URL."""

    catalogue: Catalogue
    item: Model
    position: int
    promoted: bool
    """Whether a staff rule moved the item up. Disclose this to the visitor."""
    slate: UUID | None
    """None without consent, and for positions after `MAX_RECORDED_ITEMS`."""

    @property
    def url(self) -> str:
        """A URL that records the click and redirects to the item's page."""
        return self.url_to(self.catalogue.url(self.item))

    def url_to(self, address: str) -> str:
        """Return a URL that records the click and redirects to the URL `address`."""
        if self.slate is None:
            return address
        return Link(self.catalogue.name, self.slate.hex, str(self.item.pk), str(address)).url


def ranked[Item: Model](
    request: HttpRequest | None,
    items: Iterable[Item] | Manager[Item],
    size: int | None = None,
    *,
    catalogue: Catalogue | str | None = None,
    occasion: Mapping[str, Any] | None = None,
    scope: str | None = None,
    explore: bool = False,
) -> list[Item]:
    """Return the top `size` of `items` for the request's visitor, each with a `pick` attribute.

    Hidden, unavailable and blocked items are omitted. `explore` selects a diverse slate. For a
    paginator's `Page`, rank the paginator's whole list and return that page of the ranking.
    """
    page = items if isinstance(items, Page) else None
    _validate_options(size, explore, page)
    if request is not None:
        require_page_integration()
    source: Any = items
    offset = 0
    if page is not None:
        source, offset = page.paginator.object_list, (page.number - 1) * page.paginator.per_page
        size = page.end_index() - offset
    source = source.all() if isinstance(source, Manager) else source
    instances: dict[str, Item] | None = None
    if isinstance(source, QuerySet) and size and size <= MAX_RECORDED_ITEMS and _can_filter(source):
        keys = [str(key) for key in source.values_list("pk", flat=True)]
    else:
        instances = _index_by_key(source)
        keys = list(instances)
    if not keys:
        return []
    model = source.model if instances is None else type(instances[keys[0]])
    catalogue = _resolve_catalogue(model, catalogue)
    if scope is not None or not catalogue.has_scopes:
        reload_if_items_added(catalogue, scope or "", keys)
    occasion = {name: str(value) for name, value in (occasion or {}).items()}
    size = size or len(keys)

    def select_entries(visitor: Visitor | None) -> TrackedEntries:
        if page is not None:
            page_slice = slice(offset, offset + size)
            return rank_page(catalogue, visitor, keys, occasion, scope, page_slice)
        select = _select_diverse if explore else _select_top
        return select(catalogue, visitor, keys, occasion, size, scope)

    try:
        entries = select_entries(observed(request) if request is not None else None)
    except VisitorErasedError:
        entries = select_entries(None)
    if instances is None:
        instances = _index_by_key(source.filter(pk__in=[entry.key for entry, _ in entries]))
    ranked_items: list[Item] = []
    for entry, slate_id in entries:
        if entry.key in instances:
            # The host may share its instances between lists or between visitors.
            item = copy(instances[entry.key])
            pick = Pick(catalogue, item, offset + len(ranked_items) + 1, entry.promoted, slate_id)
            setattr(item, catalogue.pick_attribute, pick)
            ranked_items.append(item)
    return ranked_items


def _validate_options(size: int | None, explore: bool, page: Page[Any] | None) -> None:
    if size is not None and not (isinstance(size, int) and size > 0):
        raise ValueError(f"size is {size!r}, but must be a whole number above 0, or None for all.")
    if page is not None and (explore or (size and size < page.paginator.per_page)):
        raise ValueError(
            "The paginator selects a page's items, so remove size and explore. "
            "To select a few items from all pages, rank paginator.object_list."
        )
    if explore and not (size and size <= MAX_SLATE_SIZE):
        raise ValueError(f"size is {size!r}, but must be from 1 to {MAX_SLATE_SIZE} to explore.")


def _select_diverse(
    catalogue: Catalogue,
    visitor: Visitor | None,
    keys: Sequence[str],
    occasion: Mapping[str, str],
    size: int,
    scope: str | None,
) -> TrackedEntries:
    """Select an exploratory slate. Several scopes are only ranked: interleaving is diverse."""
    scopes = list(group_keys_by_scope(catalogue, keys)) if scope is None else [scope]
    if len(scopes) != 1:
        return _select_top(catalogue, visitor, keys, occasion, size, scope)
    search = Search(scopes[0], occasion=occasion)
    picks = recommend(catalogue, visitor, search, size, reuse=True, among=keys)
    return [(entry, picks.slate) for entry in picks.entries]


def _select_top(
    catalogue: Catalogue,
    visitor: Visitor | None,
    keys: Sequence[str],
    occasion: Mapping[str, str],
    size: int,
    scope: str | None,
) -> TrackedEntries:
    """Select the top `size` items. Those after `MAX_RECORDED_ITEMS` are in cold-start order."""
    rank_keys = partial(rank, catalogue, occasion=occasion, scope=scope)
    picks = rank_keys(visitor, keys, size=min(size, MAX_RECORDED_ITEMS), reuse=True)
    entries = [(entry, picks.slate) for entry in picks.entries]
    if size > MAX_RECORDED_ITEMS:
        recorded_keys = {entry.key for entry in picks.entries}
        remaining_keys = [key for key in keys if key not in recorded_keys]
        overflow = rank_keys(None, remaining_keys, size=size - len(recorded_keys))
        entries += [(entry, None) for entry in overflow.entries]
    return entries


def _can_filter(queryset: QuerySet[Any]) -> bool:
    """Return whether filtering by primary key yields the same instances as a full evaluation."""
    query = queryset.query
    return not (
        query.is_sliced
        or query.combinator
        or query.distinct_fields
        or query.where.contains_over_clause
        or any(annotation.contains_over_clause for annotation in query.annotations.values())
        or queryset._result_cache is not None
        or not issubclass(queryset._iterable_class, ModelIterable)
    )


def _index_by_key[Item: Model](items: Iterable[Item]) -> dict[str, Item]:
    """Map each primary key to its first instance, since a join can repeat an item."""
    instances: dict[str, Item] = {}
    for item in items:
        if not isinstance(item, Model):
            raise TypeError(
                f"Only model instances can be ranked, not a {type(item).__name__}. "
                "Pass a queryset without values() or values_list()."
            )
        instances.setdefault(str(item.pk), item)
    return instances


def _resolve_catalogue(model: type[Model], requested: Catalogue | str | None) -> Catalogue:
    """Return the `requested` catalogue, or else the only one that is registered for `model`."""
    requested_name = requested.name if isinstance(requested, Catalogue) else requested
    names = [name for name, catalogue in CATALOGUES.items() if issubclass(model, catalogue.model)]
    closest_names = [name for name in names if CATALOGUES[name].model is model] or names
    if requested_name in names:
        return CATALOGUES[requested_name]
    if requested_name is None and len(closest_names) == 1:
        return CATALOGUES[closest_names[0]]
    if not names:
        raise ImproperlyConfigured(f"Register a Catalogue whose model is {model.__name__}.")
    options = " or ".join(f"catalogue={name!r}" for name in names)
    raise ImproperlyConfigured(f"To rank objects of {model.__name__}, pass {options}.")
