"""The upload form, and error messages in terms of its controls."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.forms.utils import pretty_name

from hotels.importing.options import CHOICES, HELP
from hotels.importing.vocabulary import FIELD_RULES
from hotels.models import Attribute
from recommender.tables.limits import MB

MAX_UPLOAD_BYTES = 200 * MB
UNUSED = "-"
"""The menu value that ignores a column. An empty value leaves the choice to the importer."""
OPTION_NAMES = [name for name in HELP if name != "map"]
CONTROL_PATTERNS = {
    r"(?:Give|Choose one with) --map '(\w+)=(.*?)'(?=, or --map|\.$)": (
        r"Choose “\1” in the menu of the column “\2”"
    ),
    r"--map latitude= --map longitude=": "choose “Not used” in its menu",
    r"(?:add )?--map (\w+)=(?!column)(?: \(with no column\))?": (
        r"choose “Not used” for the \1 column"
    ),
    r"(?:with )?--map field=column|with --map(?! \w+=)": "in the menus under Columns",
    r"(?:Name \w+ with|(?<=or)) --map (\w+)=column": r" Choose “\1” in a menu under Columns",
    r"(?<=or) Choose": " choose",
    r"Give(?= --)": "Set",
    r"give(?= --)": "set",
}


def name_controls(message: str) -> str:
    """Replace the command-line flags in `message` with the form's controls."""
    for pattern, replacement in CONTROL_PATTERNS.items():
        message = re.sub(pattern, replacement, message)
    for name in OPTION_NAMES:
        flag, label = f"--{name.replace('_', '-')}", f"“{pretty_name(name)}”"
        message = re.sub(rf"{flag}(?= (point|comma|km|1)\b)", f"{label} to", message)
        message = message.replace(flag, label)
    return re.sub(" +", " ", message).strip()


def build_choice_field(name: str, coerce: Any = str) -> forms.Field:
    choices = [("", "Decide from the file"), *((value, str(value)) for value in CHOICES[name])]
    return forms.TypedChoiceField(choices=choices, coerce=coerce)


class UploadForm(forms.Form):
    """The file, the options of the import_hotels command, and a menu for each of `columns`."""

    file = forms.FileField(help_text="CSV, TSV, XLSX, JSON, JSON Lines or XML, of up to 200 MB.")
    destination = forms.CharField()
    currency = forms.CharField()
    attribute = forms.CharField(
        widget=forms.Textarea({"rows": 2, "placeholder": "label:chain=Brand"})
    )
    nights = forms.IntegerField()
    decimal = build_choice_field("decimal")
    rating_scale = build_choice_field("rating_scale", int)
    distance_unit = build_choice_field("distance_unit")
    encoding = forms.CharField()
    sheet = forms.CharField()
    id_prefix = forms.CharField()
    skip_bad_rows = forms.BooleanField()
    retire_missing = forms.BooleanField()

    def __init__(
        self,
        data: Any = None,
        files: Any = None,
        *,
        columns: Sequence[Mapping[str, Any]],
        options: Mapping[str, Any],
    ) -> None:
        initial = {**options, "attribute": "\n".join(options.get("attribute", ()))}
        super().__init__(data, files, initial=initial)
        for name, field in self.fields.items():
            field.required = False
            field.help_text = HELP.get(name, field.help_text)
        self.option_fields = list(self)
        self.menus = []
        attributes = [row.import_field for row in Attribute.objects.filter(retired=False)]
        choices = [(UNUSED, "Not used"), *((name, name) for name in (*FIELD_RULES, *attributes))]
        for index, column in enumerate(columns):
            chosen_field = options.get("column_fields", {}).get(column["column"])
            detected = f"{column['field'] or 'Not used'} (automatic)"
            self.fields[name := f"column_{index}"] = forms.ChoiceField(
                label=column["column"],
                choices=[("", detected if chosen_field is None else "Automatic"), *choices],
                initial="" if chosen_field is None else chosen_field or UNUSED,
                required=False,
            )
            self.menus.append((self[name], column["samples"]))

    def clean_file(self) -> Any:
        file = self.cleaned_data["file"]
        if file and file.size > MAX_UPLOAD_BYTES:
            raise ValidationError("The file is over 200 MB. Use the import_hotels command.")
        return file

    def get_options(self) -> dict[str, Any]:
        """Return the arguments of `ImportOptions`."""
        values = self.cleaned_data
        return {name: values[name] for name in OPTION_NAMES if values[name] != ""} | {
            "attribute": [line for line in values["attribute"].splitlines() if line.strip()],
            "column_fields": {
                menu.label: "" if values[menu.name] == UNUSED else values[menu.name]
                for menu, _ in self.menus
                if values[menu.name]
            },
        }
