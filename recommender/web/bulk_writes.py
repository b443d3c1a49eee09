"""Detect items added by `bulk_create`, which sends no signal, before `cache_max_age` passes."""

from collections.abc import Sequence
from itertools import batched

from recommender.candidates.context import get_serving_context
from recommender.catalogues.base import Catalogue
from recommender.catalogues.versions import reload_state

KEYS_PER_QUERY = 10_000


def reload_if_items_added(catalogue: Catalogue, scope: str, keys: Sequence[str]) -> None:
    """Invalidate `catalogue` if any of `keys` is in its `rows` but not in the cached index."""
    item_index = get_serving_context(catalogue, scope).item_index.base_index
    if not (unknown_keys := {key for key in keys if key not in item_index.row_by_key}):
        return
    # The keys that `queryset` has and `rows` omits, which no reload would add.
    omitted_keys = item_index.get_derived("omitted_keys", set[str])
    queryset = catalogue.queryset(scope)
    batches = batched(unknown_keys - omitted_keys, KEYS_PER_QUERY, strict=False)
    if any(queryset.filter(pk__in=batch).exists() for batch in batches):
        stored_keys = set(map(str, queryset.values_list("pk", flat=True)))
        row_keys = {str(row["key"]) for row in catalogue.rows(scope)}
        omitted_keys |= stored_keys - row_keys
        if not row_keys <= item_index.row_by_key.keys():
            catalogue.changed()
            reload_state(catalogue)
