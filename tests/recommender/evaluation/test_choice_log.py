import csv
import io
import re
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recommender.engine.features.types import Items
from recommender.evaluation import choice_log
from recommender.evaluation.choice_log import ChoiceLogError, LoggedSlate, read_log, write_log

HEADER = "visitor,slate,position,item,clicked,price\n"
VALID_LOG = HEADER + "a,1,1,x,0,10\na,1,2,y,1,\n"
IDS = st.text(min_size=1) | st.sampled_from(["=1+1", "-2+3", "@A1", "+1", "\t=1", "a;=1", "NA"])


def parse_log(text):
    return read_log(io.StringIO(text, newline=""))


@pytest.mark.parametrize(
    "text",
    [
        VALID_LOG,
        VALID_LOG.replace("\n", "\r\n"),
        VALID_LOG.replace("\n", ",,\n") + ",,,,,,,\n\n",
        HEADER + "a,1,2,y,TRUE,NA\na,1,1,x,FALSE,1e1\n",
        'price , Visitor,SLATE,position,item,clicked\n10, "a",1,0,x,0\n,a,1,5.0,y,1',
    ],
)
def test_equivalent_csv_variants_parse_identically(text):
    shown = Items(["x", "y"], {"price": [10, None]})
    assert parse_log(text) == (["price"], [LoggedSlate("a", "1", shown, [False, True])])


def test_visitors_may_interleave_and_reuse_slate_ids():
    log = parse_log(HEADER + "a,1,1,,1,5\nb,1,1,,1,5\na,1,2,,0,6\n")
    (a, b) = (slate.shown.keys for slate in log.slates)
    assert a[0] == b[0] != a[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Line 1: the header lacks visitor"),
        (VALID_LOG.replace(",", ";"), "separated by commas, and this one with 'visitor;slate"),
        (HEADER.replace("price", "price,price"), "Line 1: the column 'price' appears twice"),
        ("," + HEADER + "0,a,1,1,x,0,1", "Line 2: a value is in a column that has no name"),
        (VALID_LOG + "a,1,2,z,0,1", "Line 4: slate '1' already has a position 2"),
        (VALID_LOG + "a,2,1,z,0,1,5", "Line 4: the row has 7 cells, and the header 6"),
        (VALID_LOG + "a,2,1", "Line 4: the row has 3 cells"),
        (VALID_LOG + ",2,1,z,0,1", "Line 4: visitor is empty"),
        (VALID_LOG + "a,2,1.5,z,0,1", "Line 4: position must be a whole number"),
        (VALID_LOG + "a,2,1,z,2,1", "Line 4: clicked must be 0 or 1, not '2'"),
        (VALID_LOG + 'a,2,1,z,0,"1,5"', "Line 4: price must be a plain number"),
        (VALID_LOG + "a,2,1,z,0,inf", "Line 4: price must be a plain number"),
        (VALID_LOG + 'a,2,1,"z,0,1', "Line 4: unexpected end of data"),
    ],
)
def test_error_reports_line_and_cause(text, message):
    with pytest.raises(ChoiceLogError, match=re.escape(message)):
        parse_log(text)


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_FEATURES", 0), ("MAX_SLATE_SIZE", 1), ("MAX_CELLS", 11)]
)
def test_log_over_a_limit_is_rejected(monkeypatch, limit, value):
    monkeypatch.setattr(choice_log, limit, value)
    with pytest.raises(ChoiceLogError, match=f"over the limit of {value} "):
        parse_log(VALID_LOG)


@given(IDS, IDS, st.none() | st.floats(-1e9, 1e9))
def test_written_log_round_trips_and_contains_no_formula(visitor, key, price):
    stream = io.StringIO()
    shown = Items([key], {"=price": [price], "position": [3]})
    write_log(stream, ["=price", "position"], [LoggedSlate(visitor, "1", shown, [True])])
    header, row = csv.reader(io.StringIO(stream.getvalue()))
    assert all(re.fullmatch(r"(?!-)[\w%.~-]+", cell) for cell in header + row[:5])
    (slate,) = parse_log(stream.getvalue()).slates
    assert (unquote(slate.visitor), unquote(slate.shown.keys[0])) == (visitor, key)
    assert (list(slate.shown.values.values()), slate.clicked) == ([[price], [3]], [True])
