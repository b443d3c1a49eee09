"""The query with which a process validates a cached scope after a catalogue change."""

from recommender.db import raw
from recommender.models import ScopeVersion


def load_scope_versions(catalogue: str, scope: str) -> tuple[int, int]:
    """Return the items version and the overrides version of `scope`. They start at 0."""
    rows = raw.fetch_rows(
        ScopeVersion,
        ("items_version", "overrides_version"),
        "WHERE catalogue = %s AND scope IN (%s, %s)",
        catalogue,
        scope,
        ScopeVersion.ALL_SCOPES,
    )
    return max((row[0] for row in rows), default=0), max((row[1] for row in rows), default=0)


def load_changed_scopes(catalogue: str, since_version: int) -> set[str]:
    """Return the scopes whose items changed after `since_version`. Overrides do not count."""
    clauses = "WHERE catalogue = %s AND items_version > %s"
    rows = raw.fetch_rows(ScopeVersion, ("scope",), clauses, catalogue, since_version)
    return {scope for (scope,) in rows}
