"""The process-level caches of catalogue data.

There is one invalidation rule: a cached value belongs to a `CachedScope`, to its item index or to a
`CachedCatalogue`, and is discarded with its owner. A `CachedScope` is replaced when the items of
that scope change, and a `CachedCatalogue` when anything in the catalogue changes.
"""

import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from copy import copy
from functools import cache
from hashlib import blake2b
from heapq import nsmallest
from threading import Lock
from time import monotonic
from typing import Any, NamedTuple, Self, cast
from zlib import crc32

import numpy as np

from recommender.candidates.bases import RENEWAL_INTERVAL, register_basis
from recommender.catalogues.base import Catalogue, Row
from recommender.catalogues.versions import (
    get_catalogue_state,
    reload_state,
)
from recommender.conf import get_config
from recommender.db.scope_versions import load_changed_scopes, load_scope_versions
from recommender.digests import compute_digest
from recommender.engine.arrays import Mask, RowIndices
from recommender.engine.cache import Kept
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.basis import MIN_REFERENCE_ITEMS
from recommender.engine.features.types import Feature, Items
from recommender.models import CatalogueState, ScopeVersion, Slate

MAX_OVERRIDDEN_ITEMS = 21_000
MAX_REPRESENTATIONS = 6000
"""For each scope. With fewer than a city's items, most rankings would query the host."""
MAX_SHARED_REPRESENTATIONS = 3000
MAX_ITEM_SCOPES = 6000
MAX_DERIVED_VALUES = 16
CATALOGUE_SCOPE = Slate.CATALOGUE_SCOPE
"""The scope of a uniform sample of all items, whose basis serves the lists of the server API."""
SAMPLE_SIZE = 2000
MAX_SAMPLE_AGE_SECONDS = 24 * 3600
MAX_CATALOGUES = 64


class ScopeData(NamedTuple):
    """Everything that is read from the host to index one scope."""

    features: Sequence[Feature]
    items: Items
    reference_items: Items | None
    texts: list[str]
    localities: list[str]

    def compute_checksum(self) -> str:
        reference_values = self.reference_items.values if self.reference_items else None
        return compute_digest(
            self.items.keys, self.items.values, reference_values, self.texts, self.localities
        )


def read_scope(catalogue: Catalogue, scope: str) -> ScopeData:
    if scope == CATALOGUE_SCOPE:
        # Selection by hash keeps the sample, and so the basis, when other items change.
        keys = nsmallest(SAMPLE_SIZE, catalogue.all_keys(), lambda key: crc32(key.encode()))
        rows = sorted(catalogue.rows_of(keys), key=lambda row: str(row["key"]))
        features = catalogue.get_features()
        return ScopeData(features, Items.from_rows(features, rows), None, [], [])
    texts: list[str] = []
    localities: list[str] = []

    def read_rows() -> Iterator[Row]:
        for row in catalogue.rows(scope):
            texts.append(str(row.get("text", "")))
            localities.append(str(row.get("locality", "")))
            yield row

    features = catalogue.get_features()
    items = Items.from_rows(features, read_rows())
    reference_items = None
    if len(items) < MIN_REFERENCE_ITEMS:
        reference_items = Items.from_rows(features, catalogue.wider_rows(scope))
    return ScopeData(features, items, reference_items, texts, localities)


class CachedScope:
    """One version of a scope: its index, its item digests and the caches that it owns."""

    def __init__(self, catalogue: Catalogue, scope: str, catalogue_version: int) -> None:
        self.catalogue, self.scope, self.validated_at = catalogue, scope, monotonic()
        # Versions are read before the items, so a change in between is detected next time.
        self._catalogue_version = catalogue_version
        self.items_version, self.overrides_version = load_scope_versions(catalogue.name, scope)
        data = read_scope(catalogue, scope)
        self._checksum = data.compute_checksum() if catalogue.cache_max_age else ""
        self.item_index = ItemIndex(
            data.features, data.items, scope, data.reference_items, data.texts, data.localities
        )
        self._digests = _parse_digests(
            "".join(compute_digest(catalogue.name, key) for key in data.items.keys)
        )
        self._digest_order = np.argsort(self._digests)
        self._sorted_digests = self._digests[self._digest_order]
        self._representations = Kept[str, Any](MAX_REPRESENTATIONS)
        self.derived_values = Kept[Hashable, Any](MAX_DERIVED_VALUES)
        self._overrides_tag, self._registered_until, self._version_lock = "", -np.inf, Lock()

    @property
    def version(self) -> str:
        """The cache key for data that is derived from this index.

        It has a checksum because two processes can load different items under one version, after
        a write that sent no signal.
        """
        return f"{self.items_version}:{self._checksum}:{self._overrides_tag}"

    @property
    def is_expired(self) -> bool:
        max_age = self.catalogue.cache_max_age
        return max_age is not None and monotonic() - self.validated_at >= max_age

    def check_version(self, catalogue_version: int) -> bool:
        """Return whether the items are current. It runs a query only after a catalogue change."""
        if catalogue_version == self._catalogue_version:
            return True
        with self._version_lock:
            items_version, overrides_version = load_scope_versions(self.catalogue.name, self.scope)
            if items_version != self.items_version:
                return False
            if overrides_version != self.overrides_version:
                self.overrides_version = overrides_version
                self.derived_values.clear()
                _overridden_scopes.evict(lambda key: key[0]() is self)
            self._catalogue_version = catalogue_version
        return True

    def revalidate(self) -> bool:
        """Read an expired scope again, and return whether it is unchanged. If so, reset its age."""
        with _loading_lock:
            if self.is_expired:
                started_at = monotonic()
                if read_scope(self.catalogue, self.scope).compute_checksum() != self._checksum:
                    return False
                self._representations.clear()
                self.derived_values.clear()
                self.validated_at = started_at
        return True

    def register(self, *, has_state: bool) -> None:
        """Store the basis, and the state row by which orphaned history is detected, if due.

        Never call it under `_loading_lock`: a thread that waits for that lock may hold SQLite's
        write lock, as under ATOMIC_REQUESTS.
        """
        if (now := monotonic()) >= self._registered_until:
            register_basis(self.item_index.basis)
            if not has_state:
                CatalogueState.objects.get_or_create(name=self.catalogue.name)
            self._registered_until = now + RENEWAL_INTERVAL.total_seconds()

    def apply_overrides(self, occasion: Mapping[str, str], blocked_keys: list[str]) -> CachedScope:
        """Return a cached copy with the overrides of `occasion`, and without `blocked_keys`."""
        tag = str(self.overrides_version) if occasion else ""
        key = weakref.ref(self), compute_digest(tag, dict(occasion), blocked_keys)
        cached = _overridden_scopes.get(key)
        if cached and not (occasion and cached.is_expired):
            return cached
        overridden = self._copy_with_overrides(occasion, blocked_keys, tag)
        if cached and cached.version == overridden.version:
            cached.validated_at = overridden.validated_at
            return cached
        return _overridden_scopes.put(key, overridden)

    def _copy_with_overrides(
        self, occasion: Mapping[str, str], blocked_keys: list[str], tag: str
    ) -> Self:
        overridden = copy(self)
        overridden.validated_at = monotonic()
        overrides = self.catalogue.quotes(self.scope, occasion) if occasion else {}
        if overrides or blocked_keys:
            overridden.item_index = self.item_index.apply_overrides(overrides, blocked_keys)
        if overrides and self.catalogue.cache_max_age:
            item_index = overridden.item_index
            columns = item_index.available, *item_index.numeric_values.values()
            content = b"".join(column.tobytes() for column in columns)
            tag += blake2b(content, digest_size=8).hexdigest()
        overridden._overrides_tag = tag
        return overridden

    def get_representations(self, keys: Sequence[str]) -> dict[str, Any]:
        """Return `Catalogue.describe` for `keys`, which may include items of other scopes."""
        describe, row_by_key = self.catalogue.describe, self.item_index.row_by_key
        items = get_many(self._representations, [k for k in keys if k in row_by_key], describe)
        if out_of_scope_keys := [key for key in keys if key not in row_by_key]:
            shared_cache = get_cached_catalogue(self.catalogue).representations
            items |= get_many(shared_cache, out_of_scope_keys, describe)
        return items

    def get_exclusion_mask(self, excluded_digests: str) -> Mask:
        """Return the mask of the items that are not in `excluded_digests`."""
        mask = np.ones(len(self.item_index), dtype=bool)
        if excluded_digests and len(mask):
            digests = _parse_digests(excluded_digests)
            indices = np.searchsorted(self._sorted_digests, digests) % len(mask)
            mask[self._digest_order[indices[self._sorted_digests[indices] == digests]]] = False
        return mask

    def get_digests(self, rows: RowIndices) -> str:
        """Return the digests of `rows`, in the encoding of `Visitor.seen`."""
        return self._digests[rows].tobytes().hex()


def _parse_digests(digests: str) -> np.ndarray[Any, np.dtype[np.uint64]]:
    return np.frombuffer(bytes.fromhex(digests), dtype=np.uint64)


class CachedSample(CachedScope):
    """The entry of `CATALOGUE_SCOPE`. A full sample outlasts changes to single scopes for a day."""

    def __init__(self, catalogue: Catalogue, scope: str, catalogue_version: int) -> None:
        super().__init__(catalogue, scope, catalogue_version)
        self.items_version, self._loaded_at = catalogue_version, monotonic()

    def check_version(self, catalogue_version: int) -> bool:
        if catalogue_version == self._catalogue_version:
            return True
        scopes = load_changed_scopes(self.catalogue.name, self.items_version)
        is_full = len(self.item_index) >= SAMPLE_SIZE
        is_recent = monotonic() - self._loaded_at < MAX_SAMPLE_AGE_SECONDS
        if ScopeVersion.ALL_SCOPES in scopes or (scopes and not (is_full and is_recent)):
            return False
        self._catalogue_version = catalogue_version
        return True


class CachedCatalogue:
    """The caches that belong to no single scope, for one version of a catalogue."""

    def __init__(self, version: Hashable) -> None:
        self.version = version
        self.scope_by_key = Kept[str, str](MAX_ITEM_SCOPES)
        self.representations = Kept[str, Any](MAX_SHARED_REPRESENTATIONS)
        self.derived_values = Kept[Hashable, Any](MAX_DERIVED_VALUES)


def _get_size(cached_scope: CachedScope) -> int:
    return 50 + len(cached_scope.item_index)


@cache
def _get_scope_cache() -> Kept[tuple[str, str], CachedScope]:
    """Create the cache on first use, so that the system checks report an invalid setting first."""
    return Kept(get_config().CACHED_ITEMS, _get_size)


# All scopes share this bound. It is separate, so that many occasions cannot evict the scopes.
_overridden_scopes = Kept[tuple[weakref.ref[CachedScope], str], CachedScope](
    MAX_OVERRIDDEN_ITEMS, _get_size
)
# Separate too, so that a large scope cannot evict a sample and the item store that it owns.
_sample_cache = Kept[tuple[str, str], CachedScope](MAX_CATALOGUES)
_cached_catalogues: dict[str, CachedCatalogue] = {}
_loading_lock = Lock()


def get_cached_scope(catalogue: Catalogue, scope: str, state: CatalogueState) -> CachedScope:
    """Return the cache entry of `scope`, which is at least as recent as `state`."""
    scope_cache = _sample_cache if scope == CATALOGUE_SCOPE else _get_scope_cache()
    cached_scope = scope_cache.get((catalogue.name, scope))
    if not (cached_scope and cached_scope.check_version(state.items_version)):
        cached_scope = _load_scope(scope_cache, catalogue, scope, state.items_version, cached_scope)
    if cached_scope.is_expired and not cached_scope.revalidate():
        CatalogueState.advance_items(catalogue.name, [scope])
        return get_cached_scope(catalogue, scope, reload_state(catalogue))
    cached_scope.register(has_state=bool(state.name))
    return cached_scope


def _load_scope(
    scope_cache: Kept[tuple[str, str], CachedScope],
    catalogue: Catalogue,
    scope: str,
    catalogue_version: int,
    stale_scope: CachedScope | None,
) -> CachedScope:
    """Load `scope` in one thread while the others wait. Cached scopes are served meanwhile."""
    cache_key = catalogue.name, scope
    entry_type = CachedSample if scope == CATALOGUE_SCOPE else CachedScope
    with _loading_lock:
        latest = scope_cache.get(cache_key)
        if latest and latest is not stale_scope and latest.check_version(catalogue_version):
            return latest
        loaded = scope_cache.put(cache_key, entry_type(catalogue, scope, catalogue_version))
        # An overridden copy would retain the index of a replaced or evicted scope.
        _overridden_scopes.evict(lambda key: key[0]() in (None, latest))
        return loaded


def get_cached_catalogue(catalogue: Catalogue) -> CachedCatalogue:
    """Return the cache entry of the catalogue's current version and `cache_max_age` period."""
    max_age = catalogue.cache_max_age
    version = get_catalogue_state(catalogue).items_version, max_age and monotonic() // max_age
    cached = _cached_catalogues.get(catalogue.name)
    if cached is None or cached.version != version:
        cached = _cached_catalogues[catalogue.name] = CachedCatalogue(version)
    return cached


def get_derived[Value](
    catalogue: Catalogue, key: Hashable, compute: Callable[[], Value], scope: str | None = None
) -> Value:
    """Return the host's value that is cached under `key`, calling `compute` on a miss.

    It is discarded when the items or quotes of `scope` change, or with no `scope`, on any change of
    the catalogue. Each of those holds `MAX_DERIVED_VALUES` values, which threads share. Passing
    `scope` loads that scope, so `rows` and `wider_rows` must not pass one.
    """
    if scope is None:
        return cast(Value, get_cached_catalogue(catalogue).derived_values.of(key, compute))
    cached = get_cached_scope(catalogue, scope, get_catalogue_state(catalogue))
    # The version keeps a value that was computed during a change from being served after it.
    return cast(Value, cached.derived_values.of((cached.overrides_version, key), compute))


def get_many[Value](
    value_cache: Kept[str, Value],
    keys: Sequence[str],
    fetch: Callable[[Sequence[str]], Mapping[str, Value]],
) -> dict[str, Value]:
    """Return the values of `keys` in order, fetching the misses at once. Omit unknown keys."""
    values = value_cache.get_many(keys)
    if not (missing_keys := [key for key in keys if key not in values]):
        return values
    values |= {key: value_cache.put(key, value) for key, value in fetch(missing_keys).items()}
    return {key: values[key] for key in keys if key in values}


def group_keys_by_scope(catalogue: Catalogue, keys: Sequence[str]) -> Mapping[str, Sequence[str]]:
    """Group the known `keys` by scope. Scopes that share a parent scope form one group."""
    scope_by_key = get_many(get_cached_catalogue(catalogue).scope_by_key, keys, catalogue.scopes_of)
    if len(scopes := set(scope_by_key.values())) < 2:
        return {scope: list(scope_by_key) for scope in scopes}
    parent_scopes = catalogue.wider_scopes(scopes)
    groups: dict[str, list[str]] = {}
    for key in filter(scope_by_key.__contains__, keys):
        scope = scope_by_key[key]
        groups.setdefault(parent_scopes.get(scope, scope), []).append(key)
    return groups
