"""Mapping of a file's columns to the operator's attributes."""

import re
from collections.abc import Iterable

from hotels.importing.vocabulary import FIELDS
from hotels.models import Attribute
from hotels.models.attributes import ATTRIBUTE_KEY_PATTERN
from recommender.tables.cells import normalise_header
from recommender.tables.errors import ImportFileError

FIELD_PREFIXES = tuple(f"{kind}:" for kind in Attribute.Kind.values)


def is_attribute_field(field: str) -> bool:
    """Return whether `field` has the form of `Attribute.import_field`."""
    return field.startswith(FIELD_PREFIXES)


class AttributeMapping:
    """The stored attributes, and those that --attribute options or KIND:KEY headers declare."""

    def __init__(self, stored: Iterable[Attribute] = (), declarations: Iterable[str] = ()) -> None:
        self.by_key = {attribute.key: attribute for attribute in stored}
        self.explicit_columns: dict[str, str] = {}
        """By import field."""
        for declaration in declarations:
            field, _, column = (part.strip() for part in declaration.partition("="))
            attribute = self._declare(field, column)
            self.explicit_columns[attribute.import_field] = column or attribute.key

    def _declare(self, field: str, title: str = "") -> Attribute:
        kind, _, key = field.partition(":")
        if not (is_attribute_field(field) and re.match(ATTRIBUTE_KEY_PATTERN, key)):
            raise ImportFileError(
                f"The attribute {field!r} must be number:KEY or label:KEY, "
                "with a KEY of a-z, digits and _, such as number:beach_distance."
            )
        if key in FIELDS:
            raise ImportFileError(f"The attribute key {key!r} is a built-in field. Choose another.")
        title = (title or key).replace("_", " ")[:100]
        attribute = self.by_key.setdefault(
            key, Attribute(key=key, kind=kind, title=title[0].upper() + title[1:])
        )
        if attribute.kind != kind:
            raise ImportFileError(f"The attribute {key!r} is a {attribute.kind}, not a {kind}.")
        return attribute

    def match_field(self, header: str) -> str | None:
        """Return the import field of the attribute whose key or title is `header`."""
        if is_attribute_field(header):
            return header
        name = normalise_header(header.removeprefix("attributes."))
        for attribute in self.by_key.values():
            if name and name in map(normalise_header, (attribute.key, attribute.title)):
                return attribute.import_field
        return None

    def assign_columns(self, headers: Iterable[str]) -> dict[str, str]:
        """Return the header of each import field, and declare the new attributes among them."""
        columns: dict[str, str] = {}
        for header in headers:
            if (field := self.match_field(header)) and field not in self.explicit_columns:
                self._declare(field)
                if columns.setdefault(field, header) != header:
                    raise ImportFileError(
                        f"{columns[field]!r} and {header!r} both give {field}. Keep one."
                    )
        return columns | self.explicit_columns
