"""Reading of tables in each format, encoding and size."""

import io
import json
import os
import subprocess
import sys
import zipfile
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recommender.tables import limits
from recommender.tables.errors import ImportFileError
from recommender.tables.numbers import infer_decimal_mark, split_number, to_number
from recommender.tables.table import read_table

PLUGIN_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "recommender"]


def read_rows(content, **options):
    data = content.encode() if isinstance(content, str) else content
    with read_table(io.BytesIO(data), {"user", "item"}.__contains__, **options) as table:
        rows = [
            row
            for batch in table.batches
            for row in zip(
                batch.lines, batch.load_cells("user"), batch.load_cells("item"), strict=True
            )
        ]
        return rows, list(table.errors)


def build_workbook(**sheets):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for name, cells in sheets.items():
        sheet = workbook.create_sheet(name)
        for address, value in cells.items():
            sheet[address] = value
    workbook.save(file)
    return file.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_delimiter_line_ending_and_encoding_are_detected(delimiter, ending, encoding):
    lines = ["Report, March", "", "user,item", '"Zoé\nB",Hôtel à 5 €', ",", "Noël,Château"]
    text = ending.join(lines).replace(",", delimiter)
    assert read_rows(text.encode(encoding)) == (
        [(4, "Zoé\nB", "Hôtel à 5 €"), (7, "Noël", "Château")],
        [],
    )


@pytest.mark.parametrize(
    ("name", "encoding"), [("Гостиница Москва", "cp1251"), ("さくら旅館 東京", "cp932")]
)
def test_non_latin_encoding_is_detected(name, encoding):
    assert read_rows(f"user,item\na,{name}".encode(encoding))[0] == [(2, "a", name)]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_late_non_ascii_byte_determines_encoding(encoding):
    text = "user,item\n" + f"a,{'b' * 1000}\n" * 300 + "Zoé,Hôtel"
    assert read_rows(text.encode(encoding))[0][-1] == (302, "Zoé", "Hôtel")


def test_decoding_error_names_encoding_option():
    with pytest.raises(ImportFileError, match="--encoding"):
        read_rows("user,item\nZoé,b".encode("cp1252"), encoding="utf-8")


def test_wrong_cell_count_is_reported():
    _, errors = read_rows("user,item\na\na,b,c\na,b,,\n")
    assert [error[:7] for error in errors] == ["line 2:", "line 3:"]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('[\n{"user": "a", "item": 1},\n\n{"user": "b",\n"item": 2.5}]', (2, 4)),
        (
            '{"n": 2, "data": [\n{"user": "a", "item": 1},{"user": "b", "item": 2.5}], "x": 0}',
            (2, 2),
        ),
        ('{"user": "a", "item": 1.0}\n\n{"user": "b", "item": 2.5}\n', (1, 3)),
    ],
)
def test_json_records_have_line_numbers(text, lines):
    assert read_rows(text)[0] == [(lines[0], "a", "1"), (lines[1], "b", 2.5)]


def test_json_larger_than_buffer_is_streamed():
    records = [{"user": str(number), "item": "x" * 1000} for number in range(4500)]
    rows, _ = read_rows(json.dumps(records, indent=0))
    assert [row[:2] for row in rows] == [(2 + 4 * index, str(index)) for index in range(4500)]


def test_reading_continues_after_invalid_json_line():
    rows, errors = read_rows('{"user": "a"}\n{"user": \n{"user": "c"}')
    assert rows[2] == (3, "c", None)
    assert errors[0].startswith("line 2: is not valid JSON")


def test_table_is_found_at_any_workbook_offset():
    cells = {"B2": "Title", "C4": "user", "D4": "item", "C5": 7, "D5": 1.25, "C7": "#REF!"}
    data = build_workbook(notes={"A1": "Read me"}, data=cells | {"D7": date(2027, 1, 2)})
    assert read_rows(data)[0] == [(5, "7", 1.25), (7, "#REF!", "2027-01-02")]


def test_sheet_row_numbers_include_leading_blank_rows():
    assert read_rows(build_workbook(data={"C4": "user", "D4": "item", "C5": "a"}))[0] == [
        (5, "a", "")
    ]


def test_two_data_sheets_require_sheet_option():
    cells = {"A1": "user", "B1": "item"}
    data = build_workbook(one=cells | {"A2": "a"}, two=cells | {"A2": "b"})
    with pytest.raises(ImportFileError, match="--sheet"):
        read_rows(data)
    assert read_rows(data, sheet="two")[0] == [(2, "b", "")]


ENTITIES = "".join(f'<!ENTITY e{index + 1} "{f"&e{index};" * 10}">' for index in range(9))
INVALID_FILES = {
    "no rows": "",
    "No header": "a,b\n1,2",
    "quotes in the row on line 2": 'user,item\n"a,b\nc,d\n',
    "cut short": '[{"user": "a"},',
    "runs on": '[{"user": "a"}] [{"user": "b"}]',
    "Line 2 is not valid JSON": '[{"user": "a"},\n{"user": }]',
    "Line 1 is not valid XML": "<l><r><user>a</user></r>",
    "entities": f'<!DOCTYPE l [<!ENTITY e0 "x">{ENTITIES}]><l><r><user>&e9;</user></r></l>',
    "A record is nested": '[{"user": ' + "[" * 100_000,
    "line 1 is nested": "<a>" * 100_000,
    "line 2 is over the limit": "user,item\n" + "a" * 2_000_000,
    "line 1 is over the limit": '[{"user": "' + "a" * 3_000_000 + '"}]',
    "1,000 columns": "user," + ",".join(map(str, range(1000))) + "\n" + "a," * 1000,
    "6,000,000 cells": build_workbook(far={"A1": "user", "XFD1048576": 1}),
    "not a readable XLSX": build_workbook()[:500],
}


@pytest.mark.parametrize("expected_message", INVALID_FILES)
def test_invalid_file_is_rejected_with_cause(expected_message):
    with pytest.raises(ImportFileError, match=expected_message):
        read_rows(INVALID_FILES[expected_message])


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_ROWS"])
def test_file_over_limit_is_rejected(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(ImportFileError, match="over the limit"):
        read_rows("user,item\na,b\nc,d\ne,f")


REPEATED_TEXT = {
    "xl/sharedStrings.xml": b"<sst><si><t>%s</t></si></sst>" % (b"a" * 30_000),
    "xl/worksheets/sheet9.xml": b'<c t="s"><v>0</v></c>' * 100,
}


@pytest.mark.parametrize("parts", [{"xl/padding.xml": b" " * 2 * limits.MB}, REPEATED_TEXT])
def test_zip_bomb_is_rejected(monkeypatch, parts):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", limits.MB)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {"[Content_Types].xml": b"", **parts}.items():
            archive.writestr(name, content)
    with pytest.raises(ImportFileError, match="unpacks"):
        read_rows(file.getvalue())


@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1),
    st.sampled_from([",.", ".,", " ,", "\u202f,", "'.", "’."]),
)
def test_amounts_round_trip_in_any_number_format(cents, marks):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    numbers = [split_number(cell)[1] for cell in cells]
    decimal = infer_decimal_mark("amount", numbers)
    assert [round(to_number(number, decimal) * 100) for number in numbers] == cents


def test_plugin_imports_without_the_readers_dependencies():
    script = (
        "import sys; sys.modules |= dict.fromkeys(['chardet', 'defusedxml', 'python_calamine'])\n"
        "import django; django.setup()\n"
        "import recommender.host, recommender.tables.cells, recommender.tables.numbers"
    )
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": ""}
    setup = f"from django.conf import settings; settings.configure(INSTALLED_APPS={PLUGIN_APPS})\n"
    subprocess.run([sys.executable, "-c", setup + script], check=True, env=environment)
