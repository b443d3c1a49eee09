"""A compact store of the items of all scopes, for lists that a caller supplies.

It holds each item's `Number` values and its encoding in the basis of `CATALOGUE_SCOPE`, so a list
loads no scope. A change of the catalogue evicts only the items of the changed scopes.
"""

from collections.abc import Mapping, Sequence
from itertools import batched, islice
from sys import intern
from threading import Lock
from typing import NamedTuple

import numpy as np

from recommender.candidates.item_cache import CATALOGUE_SCOPE, CachedScope, get_cached_scope
from recommender.catalogues.base import Catalogue
from recommender.catalogues.versions import get_catalogue_state
from recommender.db.scope_versions import load_changed_scopes
from recommender.engine.arrays import Floats
from recommender.engine.click_model.inputs import get_price_feature
from recommender.engine.click_model.scales import QuantileScale, get_learned_numbers
from recommender.engine.features.types import ArrayColumn, Items, Number
from recommender.models import ScopeVersion

MAX_STORED_ITEMS = 200_000
"""A full store is emptied before it takes more items."""
MAX_UNKNOWN_ITEMS = 20_000
ENCODING_BATCH_SIZE = 2000

type LiveValues = Mapping[str, Sequence[float | None]]
"""By `Number` name, a value for each requested item. None stands for the catalogue's value."""


class StoredItems(NamedTuple):
    """The result of `ItemStore.get_items`."""

    items: Items
    """The known items in the requested order, with only their `Number` columns."""
    indices: list[int]
    """The index of each in the request."""
    price_factor: float
    """Converts the list's currency to that of `items`."""


class ItemStore:
    """Item arrays that are filled on demand. Threads share it under one lock."""

    def __init__(self, sample_scope: CachedScope, items_version: int) -> None:
        self.catalogue, sample = sample_scope.catalogue, sample_scope.item_index
        self.basis, self._items_version = sample.basis, items_version
        self._validated_at, self._sample_scope = sample_scope.validated_at, sample_scope
        self.features = features = sample.features
        self.scales = {
            number.name: QuantileScale.fit(number, sample.items)
            for number in get_learned_numbers(features)
        }
        self._names = [feature.name for feature in features if isinstance(feature, Number)]
        self._price_feature = get_price_feature(features)
        self._lock, self._is_preloaded = Lock(), False
        self._reset()

    def _reset(self) -> None:
        self._row_by_key: dict[str, int] = {}
        self._key_by_external_id: dict[str, str] = {}
        self._unknown_keys, self._unknown_ids = set[str](), set[str]()
        self._scopes: list[str] = []
        # The last column is each item's "price_factor".
        self._numbers: Floats = np.empty((0, len(self._names) + 1))
        self._design_matrix: Floats = np.empty((0, len(self.basis.columns)), dtype=np.float16)

    def synchronise(self, items_version: int) -> None:
        """Evict the changed scopes' items. It runs a query only after a catalogue change."""
        validated_at = self._sample_scope.validated_at
        if items_version == self._items_version and validated_at == self._validated_at:
            return
        with self._lock:
            scopes = load_changed_scopes(self.catalogue.name, self._items_version)
            # A revalidated sample means that `cache_max_age` has passed.
            if ScopeVersion.ALL_SCOPES in scopes or validated_at != self._validated_at:
                self._reset()
                self._is_preloaded = False
            elif scopes:
                self._unknown_keys, self._unknown_ids = set(), set()
                rows = self._row_by_key.items()
                self._row_by_key = {k: row for k, row in rows if self._scopes[row] not in scopes}
                ids = self._key_by_external_id.items()
                self._key_by_external_id = {id_: k for id_, k in ids if k in self._row_by_key}
            self._items_version = items_version
            self._validated_at = validated_at

    def preload(self) -> None:
        """Load the whole catalogue, up to `MAX_STORED_ITEMS`, unless that has been done."""
        with self._lock:
            if not self._is_preloaded:
                self._reset()
                keys = list(islice(self.catalogue.all_keys(), MAX_STORED_ITEMS * 9 // 10))
                self._load_items(keys)
                external_ids = self.catalogue.external_ids_of(list(self._row_by_key))
                self._key_by_external_id = {id_: key for key, id_ in external_ids.items()}
                self._is_preloaded = True

    def get_keys(self, external_ids: Sequence[str]) -> list[str | None]:
        """Return the key of each of `external_ids`, or None if it is unknown."""
        with self._lock:
            self._evict_if_full()
            keys = list(map(self._key_by_external_id.get, external_ids))
            missing_ids = {id_ for id_, key in zip(external_ids, keys, strict=True) if key is None}
            if not (missing_ids := missing_ids - self._unknown_ids):
                return keys
            found = self.catalogue.keys_of_external_ids(list(missing_ids))
            self._load_items([key for key in found.values() if key not in self._row_by_key])
            self._key_by_external_id |= {
                id_: key for id_, key in found.items() if key in self._row_by_key
            }
            _add_bounded(self._unknown_ids, missing_ids.difference(self._key_by_external_id))
            return list(map(self._key_by_external_id.get, external_ids))

    def get_items(
        self,
        keys: Sequence[str | None],
        live_values: LiveValues | None = None,
        *,
        encode: bool = True,
    ) -> StoredItems:
        """Return the listed items among `keys`, with their design matrix if `encode` is set."""
        with self._lock:
            self._evict_if_full()
            missing_keys = {key for key in keys if key and key not in self._row_by_key}
            self._load_items(list(missing_keys - self._unknown_keys))
            row_by_key = self._row_by_key
            indices = [index for index, key in enumerate(keys) if key in row_by_key]
            known_keys = [key for key in keys if key in row_by_key]
            rows = [row_by_key[key] for key in known_keys]
            row_array = np.array(rows, dtype=np.intp)
            *numbers, price_factors = self._numbers[row_array].T
            columns = dict(zip(self._names, numbers, strict=True))
            design_matrix = self._design_matrix[row_array].astype(np.float32) if encode else None
        changed_names, price_factor = set(), float(price_factors[0]) if rows else 1.0
        for name, values in (live_values or {}).items():
            if name in columns:
                live = np.array(values, dtype=float)[indices]
                if name == self._price_feature and (price_factors != 1).any():
                    price_factor = _infer_price_factor(price_factors, columns[name], live)
                    live *= price_factor
                np.copyto(columns[name], live, where=~np.isnan(live))
                changed_names.add(name)
        views = {name: ArrayColumn(column) for name, column in columns.items()}
        if design_matrix is None:
            return StoredItems(Items(known_keys, views), indices, price_factor)
        items = Items(known_keys, views, (self.basis.version, design_matrix))
        for encoder in self.basis.numeric_encoders if rows else ():
            estimator = self.basis.shrinkage_estimators.get(encoder.name)
            if changed_names & {encoder.name, estimator and estimator.count_feature}:
                self.basis.reencode_feature(design_matrix, encoder, columns[encoder.name], items)
        return StoredItems(items, indices, price_factor)

    def _evict_if_full(self) -> None:
        if len(self._scopes) > MAX_STORED_ITEMS:
            self._reset()

    def _load_items(self, keys: Sequence[str]) -> None:
        """Append the listed items among `keys`. The caller holds the lock."""
        if not keys:
            return
        catalogue = self.catalogue
        for rows in batched(catalogue.rows_of(keys), ENCODING_BATCH_SIZE, strict=False):
            items = Items.from_rows(self.features, rows)
            start, stop = len(self._scopes), len(self._scopes) + len(items)
            if stop > len(self._numbers):
                capacity = max(stop, len(keys), start + start // 4)
                self._numbers = _grow_array(self._numbers, capacity)
                self._design_matrix = _grow_array(self._design_matrix, capacity)
            columns = [
                *map(items.column, self._names),
                [row.get("price_factor", 1) for row in rows],
            ]
            self._numbers[start:stop] = np.array(columns, dtype=float).T
            self._design_matrix[start:stop] = self.basis.encode(items)
            scope_by_key = catalogue.scopes_of(items.keys)
            self._scopes += [intern(scope_by_key.get(key, "")) for key in items.keys]
            self._row_by_key.update(zip(items.keys, range(start, stop), strict=True))
        _add_bounded(self._unknown_keys, {key for key in keys if key not in self._row_by_key})


def _infer_price_factor(item_factors: Floats, prices: Floats, live_prices: Floats) -> float:
    """Return the factor that brings `live_prices` closest to the catalogue's `prices`.

    A list names no currency. It is in the catalogue's common one, or in that of one of its items.
    """
    if not (is_comparable := (prices > 0) & (live_prices > 0)).any():
        return float(item_factors[0])
    factors = np.append(item_factors, 1)
    ratio = np.median(prices[is_comparable] / live_prices[is_comparable])
    return float(factors[abs(np.log(factors / ratio)).argmin()])


def _add_bounded(values: set[str], new_values: set[str]) -> None:
    if len(values) > MAX_UNKNOWN_ITEMS:
        values.clear()
    values |= new_values


def _grow_array(array: Floats, row_count: int) -> Floats:
    return np.pad(array, ((0, row_count - len(array)), (0, 0)))


def get_item_store(catalogue: Catalogue) -> ItemStore:
    """Return the catalogue's store, which is discarded with the sample that defines its basis."""
    state = get_catalogue_state(catalogue)
    sample_scope = get_cached_scope(catalogue, CATALOGUE_SCOPE, state)
    store: ItemStore = sample_scope.item_index.get_derived(
        "item_store", lambda: ItemStore(sample_scope, state.items_version)
    )
    store.synchronise(state.items_version)
    return store
