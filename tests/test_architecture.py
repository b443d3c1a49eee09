"""Structural rules that import-linter cannot check."""

import ast
import re
from pathlib import Path

from recommender.engine.feedback.choices import EventStrength
from recommender.models import Event

ROOT = Path(__file__).resolve().parents[1]
SQL_PATTERN = re.compile(r"\b(SELECT|WHERE|INSERT INTO|DELETE FROM|UPDATE \S+ SET)\s")
SQL_PATH_PREFIXES = (
    "recommender/db/",
    "recommender/catalogues/versions.py",  # One subquery, which authentication appends.
    "users/cleanup.py",  # Django's cache table has no model.
    "hotels/catalogue.py",
    "hotels/demo/",
    "hotels/geo.py",
    "hotels/importing/",
    "hotels/pricing/",
)


def contains_sql(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (node for node in nodes if isinstance(node, ast.Constant))
    return any(SQL_PATTERN.search(str(node.value)) for node in constants if node not in docstrings)


def test_sql_text_is_confined_to_the_database_modules():
    paths = [
        path.relative_to(ROOT).as_posix()
        for package in ("config", "hotels", "recommender", "trips", "users")
        for path in (ROOT / package).rglob("*.py")
        if "migrations" not in path.parts and contains_sql(path)
    ]
    assert "recommender/db/queries.py" in paths
    assert [path for path in paths if not path.startswith(SQL_PATH_PREFIXES)] == []


def test_every_event_type_that_is_a_choice_has_a_strength():
    # A rating's strength depends on its value, and a view is only a session interaction.
    assert set(Event.Type.names) - EventStrength.__members__.keys() == {"RATING", "VIEW"}
