"""Reading of `CatalogueState`, at most once for each request.

token lookup --- selects the sum of all versions ---> Snapshot.version_sum
get_catalogue_state: sum unchanged? --- yes ---> the process's cached state, with no query
                                    --- no, or no token ---> one query
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from recommender.catalogues.base import Catalogue
from recommender.db import queries
from recommender.models import CatalogueState

VERSION_SUM_SQL = "(SELECT SUM(state_version + items_version) FROM recommender_cataloguestate)"


@dataclass
class Snapshot:
    """The catalogue states and serving contexts of one `one_moment` block."""

    states: dict[str, CatalogueState] = field(default_factory=dict)
    contexts: dict[Hashable, Any] = field(default_factory=dict)
    version_sum: int | None = None


_active_snapshot: ContextVar[Snapshot | None] = ContextVar("snapshot", default=None)
_cached_states: dict[str, tuple[int | None, CatalogueState]] = {}


def get_snapshot() -> Snapshot:
    """Return the active snapshot, or a new one outside `one_moment`."""
    return _active_snapshot.get() or Snapshot()


@contextmanager
def one_moment() -> Iterator[None]:
    """Read each catalogue's state once within the block, so that a page's lists are consistent."""
    token = _active_snapshot.set(get_snapshot())
    try:
        yield
    finally:
        _active_snapshot.reset(token)


def get_state_version_column() -> str:
    """Return the SQL column that a token lookup selects for `set_state_version_sum`."""
    return VERSION_SUM_SQL if _active_snapshot.get() else "NULL"


def set_state_version_sum(version_sum: int | None) -> None:
    get_snapshot().version_sum = version_sum


def get_catalogue_state(catalogue: Catalogue) -> CatalogueState:
    snapshot, name = get_snapshot(), catalogue.name
    if name not in snapshot.states:
        version_sum, state = _cached_states.get(name, (None, None))
        if state is None or version_sum != snapshot.version_sum:
            state = queries.load_catalogue_state(name)
            if snapshot.version_sum is not None:
                _cached_states[name] = snapshot.version_sum, state
        snapshot.states[name] = state
    return snapshot.states[name]


def reload_state(catalogue: Catalogue) -> CatalogueState:
    """Read the state again and discard the snapshot's contexts, after this request changed it."""
    snapshot = get_snapshot()
    snapshot.contexts.clear()
    state = snapshot.states[catalogue.name] = queries.load_catalogue_state(catalogue.name)
    return state


def edition_of(catalogue: Catalogue) -> int:
    """Return a number that changes with any item of any scope, as a key for a host's caches."""
    return get_catalogue_state(catalogue).items_version
