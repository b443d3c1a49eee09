"""The reference tables of docs/plugin.md match the code."""

import inspect
import re
from dataclasses import fields
from pathlib import Path

from recommender import checks, conf, host
from tests.package.guide import GUIDE, get_section

RELEASED_NAMES = """
    BEST Catalogue Entry Facets Feature Items Leaning NearMisses Number Picks Place Quotes Refusal
    Related Results Row Search Tags Visitor browse create_visitor erase_visitor export_visitor
    find_visitor forget_item import_ratings items_with merge_into_account near_misses portrait
    rating_of recommend record_event record_from_page register related start_new_trip undo_event
    undo_on_item visitor_of_account warm_up
"""


def parse_table_names(text):
    """Map each name in the tables' first column to its documented parameters."""
    cells = " ".join(re.findall(r"^\| (`.*?) \|", text, re.MULTILINE))
    matches = re.findall(r"`(\w+)(?:\((.*?)\))?`", cells)
    return {name: re.findall(r"\w+", parameters) for name, parameters in matches}


def test_guide_lists_public_names_and_parameters():
    names = parse_table_names(get_section("Public names"))
    assert sorted(names) == sorted(host.__all__)
    for name, documented_parameters in names.items():
        if documented_parameters:
            actual = list(inspect.signature(getattr(host, name)).parameters)
            assert documented_parameters == actual[: len(documented_parameters)], name


def test_released_names_are_still_public():
    assert set(RELEASED_NAMES.split()) <= set(host.__all__)


def test_guide_lists_catalogue_members():
    members = vars(host.Catalogue) | host.Catalogue.__annotations__
    public_members = {
        name
        for name, member in members.items()
        if not (name.startswith("_") or isinstance(member, property))
    }
    assert (
        set(parse_table_names(get_section("Describing items"))) - {"Number", "Tags", "Place"}
        == public_members
    )


def test_guide_lists_settings_and_defaults():
    rows = re.findall(r"^\| `([A-Z_]+)` \| `(.*?)` \|", get_section("Settings"), re.MULTILINE)
    assert dict(rows) == {
        field.name: repr(field.default).replace("'", '"') for field in fields(conf.Config)
    }


def test_guide_lists_every_check():
    source = "".join(Path(module.__file__).read_text() for module in (checks, conf))
    numbers = re.findall(r"(?:yield |recommender\.E)(\d+)", source)
    assert set(re.findall(r"`E(\d+)`", GUIDE)) == {number.zfill(3) for number in numbers}
