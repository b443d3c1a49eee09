"""Streaming readers for JSON and XML, which flatten records to dotted column names."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TextIO
from xml.sax import ContentHandler, SAXParseException
from xml.sax.xmlreader import AttributesImpl

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from recommender.tables import limits
from recommender.tables.cells import Cell, to_cell
from recommender.tables.delimited import HeaderPredicate, Records
from recommender.tables.encoding import CHUNK_SIZE, check_record_length, iter_lines, rewind
from recommender.tables.errors import ImportFileError, RowError

WRAPPER_NAMES = (
    "@graph|itemListElement|businesses|h[oô]tels|hoteles|alberghi|properties|listings|items"
    "|results|records|rows|elements"
)
# A bare list, or the list in a wrapper object such as {"total": 2, "hotels": [...]}.
LIST_START = re.compile(
    r'\s*(?:\{(?:"(?:@context|bbox)"\s*:\s*\[[^\[\]]*\]|[^\[])*?'
    rf'"(?:{WRAPPER_NAMES}|data|features(?="\s*:\s*\[\s*\{{\s*"(?:type|geometry|properties|id)"))"'
    r"\s*:\s*)?\[",
    re.IGNORECASE,
)
JSON_CELL_STARTS = ('{"', '[{"', '["')
RECORD_SEPARATOR = re.compile(r"[\s,]*")
NESTING_MESSAGE = f"is nested over the limit of {limits.MAX_NESTING_DEPTH} levels"


def flatten_value(value: Any, path: str = "", depth: int = 0) -> dict[str, Cell]:
    """Return cells by dotted path. A list becomes a tuple of its items' cells."""
    if depth > limits.MAX_NESTING_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        cells: dict[str, Cell] = {}
        for key, child in value.items():
            name = f"{path}.{key}" if path else key
            if isinstance(child, dict | list | tuple):
                cells |= flatten_value(child, name, depth + 1)
            else:
                cells[name] = to_cell(child)
        return cells
    if isinstance(value, list | tuple):
        # The tuples stay aligned, so that each name in a list of objects keeps its value.
        items = [flatten_value(child, path, depth + 1) for child in value]
        names = dict.fromkeys(name for item in items for name in item) or {path: None}
        if len(names) > limits.MAX_COLUMNS:
            raise ImportFileError(f"A record has over the limit of {limits.MAX_COLUMNS:,} columns.")
        return {name: tuple(item.get(name) for item in items) for name in names}
    return {path: to_cell(value)}


def expand_json_cells(records: list[dict[str, Cell]]) -> None:
    """Flatten, in place, the columns whose first non-empty cell holds JSON, as Meta's feeds do."""
    for name in list(records[0]) if records else ():
        first_cell = next(filter(None, (cells.get(name) for cells in records)), None)
        if isinstance(first_cell, str) and first_cell.startswith(JSON_CELL_STARTS):
            for cells in records:
                if isinstance(cell := cells.get(name), str) and cell.startswith(JSON_CELL_STARTS):
                    with suppress(ValueError):
                        expanded_cells = flatten_value(json.loads(cell), name)
                        del cells[name]
                        cells |= expanded_cells


def iter_positions(coordinates: object) -> Iterator[list[float]]:
    """Yield the [longitude, latitude] pairs in GeoJSON coordinates of any depth."""
    match coordinates:
        case [int() | float() | str() as longitude, int() | float() | str() as latitude, *_]:
            yield [float(longitude), float(latitude)]
        case list():
            for child in coordinates:
                yield from iter_positions(child)


def flatten_feature(feature: dict[str, Any]) -> dict[str, Cell]:
    """Return a GeoJSON feature's properties, id and the centre of its bounding box."""
    record = {"id": feature["id"]} if "id" in feature else {}
    match feature.get("geometry"):
        case {"coordinates": coordinates}:
            axes = zip(*iter_positions(coordinates), strict=True)
            for name, values in zip(("longitude", "latitude"), axes, strict=False):
                record[f"geometry.{name}"] = round((min(values) + max(values)) / 2, 7)
    return flatten_value(record | feature["properties"])


def build_record(value: object) -> dict[str, Cell] | RowError:
    if not isinstance(value, dict):
        return RowError("is not an object of named values")
    if value.get("type") == "Feature" and isinstance(value.get("properties"), dict):
        return flatten_feature(value)
    return flatten_value(value)


def read_json(text: TextIO, head: str) -> Records:
    """Return the records of JSON or JSON Lines, distinguished by the initial text `head`."""
    prefix = LIST_START.match(head)
    is_json_lines = not prefix and re.match(r"\s*\{.*(\}\s*\n|\n\s*\{)", head)
    if is_json_lines:
        return read_json_lines(text)
    return read_json_array(text, prefix[0] if prefix else "")


def read_json_lines(text: TextIO) -> Records:
    for line_number, line in enumerate(iter_lines(rewind(text)), 1):
        if line.strip():
            try:
                yield line_number, build_record(json.loads(line.strip().removesuffix(",")))
            except ValueError as error:
                yield line_number, RowError(f"is not valid JSON: {getattr(error, 'msg', error)}")


def read_json_array(text: TextIO, prefix: str) -> Records:
    """Yield the records of the array that starts after `prefix`.

    They are decoded one at a time, because json.load has no line numbers and loads the whole file.
    """
    decoder = json.JSONDecoder()
    line = 1 + rewind(text).read(len(prefix)).count("\n")
    buffer, start, end = "", 0, 0
    try:
        while True:
            if len(buffer) - end < limits.MAX_RECORD_CHARACTERS:
                buffer = buffer[start:] + text.read(2 * limits.MAX_RECORD_CHARACTERS)
                start, end = 0, end - start
            separator = RECORD_SEPARATOR.match(buffer, end)
            end = separator.end() if separator else end
            line, start = line + buffer.count("\n", start, end), end
            if buffer[start : start + 1] in ("]", ""):
                break
            value, end = decoder.raw_decode(buffer, start)
            check_record_length(end - start, line)
            yield line, build_record(value)
    except json.JSONDecodeError as error:
        check_record_length(
            len(buffer) - start if "Unterminated" in error.msg else error.pos - start, line
        )
        line += buffer.count("\n", start, error.pos)
        raise ImportFileError(f"Line {line} is not valid JSON: {error.msg}.") from None
    except ValueError as error:
        raise ImportFileError(f"The record on line {line} cannot be read: {error}.") from None
    try:
        # Without the records, the prefix and the remainder must form valid JSON.
        json.loads((prefix or "0") + buffer[start:] + text.read(1))
    except ValueError:
        raise ImportFileError(f"The JSON is cut short or runs on after line {line}.") from None


class RecordHandler(ContentHandler):
    """SAX handler that collects the children of the root or wrapper element as records."""

    def __init__(self, is_known: HeaderPredicate) -> None:
        super().__init__()
        self.is_known = is_known
        self.wrapper_name = ""
        self.parser: Any = create_parser()
        self.parser.setContentHandler(self)
        self.stack: list[tuple[str, dict[str, str], dict[str, list[Any]], list[str]]] = []
        self.completed_records: list[tuple[int, dict[str, Cell]]] = []
        self.line = 1

    def startElement(self, name: str, attrs: AttributesImpl) -> None:  # noqa: N802
        if len(self.stack) == 1:
            if not self.wrapper_name and re.fullmatch(WRAPPER_NAMES, name, re.IGNORECASE):
                self.wrapper_name = name
                return
            self.line = self.parser.getLineNumber()
        if len(self.stack) > limits.MAX_NESTING_DEPTH:
            raise RecursionError
        attributes = dict(attrs.items())
        # <component name="city">Paris</component> means <city>Paris</city>.
        if name in ("component", "attr", "client_attr"):
            name = attributes.pop("name", name)
        self.stack.append((name, attributes, {}, []))

    def characters(self, content: str) -> None:
        if len(self.stack) > 1:
            self.stack[-1][3].append(content)

    def endElement(self, name: str) -> None:  # noqa: N802
        if len(self.stack) == 1 and self.wrapper_name:
            self.wrapper_name = ""
            return
        name, attributes, children, text_parts = self.stack.pop()
        fields = attributes | {
            tag: values[0] if len(values) == 1 else values for tag, values in children.items()
        }
        if len(self.stack) > 1:
            text = "".join(text_parts).strip()
            # <price currency="USD">90</price> means 90 USD.
            if text and (unit := attributes.get("currency") or attributes.get("unit")):
                text = f"{text} {unit}"
            value = fields if children or (attributes and not text) else text
            self.stack[-1][2].setdefault(name, []).append(value)
        elif self.stack and (children or any(map(self.is_known, attributes))):
            self.completed_records.append((self.line, flatten_value(fields)))


def read_xml(text: TextIO, is_known: HeaderPredicate) -> Iterator[tuple[int, dict[str, Cell]]]:
    """Yield the records of an XML document. Entity declarations are rejected."""
    handler, pending_characters = RecordHandler(is_known), 0
    try:
        for chunk in iter(partial(rewind(text).read, CHUNK_SIZE), ""):
            handler.parser.feed(chunk)
            pending_characters = 0 if handler.completed_records else pending_characters + len(chunk)
            check_record_length(pending_characters, handler.line)
            yield from handler.completed_records
            handler.completed_records.clear()
        handler.parser.close()
        yield from handler.completed_records
    except SAXParseException as error:
        line, cause = error.getLineNumber(), error.getMessage()
        raise ImportFileError(f"Line {line} is not valid XML: {cause}.") from None
    except DefusedXmlException:
        raise ImportFileError(
            "XML that declares entities or refers to other files is refused."
        ) from None
    except RecursionError:
        raise ImportFileError(f"The record on line {handler.line} {NESTING_MESSAGE}.") from None
