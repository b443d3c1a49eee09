"""The operator's own hotel attributes."""

from django.core.validators import RegexValidator
from django.db import models

ATTRIBUTE_KEY_PATTERN = r"\A[a-z][a-z0-9_]{0,49}\Z"
MAX_LABEL_LENGTH = 100


class Attribute(models.Model):
    """The declaration of one key of `Hotel.attributes`.

    Stored slates name its feature, so it is retired and never deleted, and its kind is fixed.
    """

    class Kind(models.TextChoices):
        NUMBER = "number"
        LABEL = "label"

    key = models.CharField(
        max_length=50,
        unique=True,
        validators=[
            RegexValidator(ATTRIBUTE_KEY_PATTERN, "Use a-z, digits and _, as in beach_distance.")
        ],
        help_text="The name of its column in files, and of its key in the API.",
    )
    kind = models.CharField(max_length=10, choices=Kind)
    title = models.CharField(max_length=100, help_text='Such as "Distance to the beach (km)".')
    prefer = models.SmallIntegerField(
        "most guests prefer",
        choices=[(0, "No direction"), (-1, "Low values"), (1, "High values")],
        default=0,
        help_text="For a number: the ranking's prior, before any click.",
    )
    retired = models.BooleanField(default=False, help_text="Not used. Its values are kept.")
    generated = models.BooleanField(default=False, editable=False)

    class Meta:
        ordering = ["key"]

    def __str__(self) -> str:
        return self.title

    @property
    def feature_name(self) -> str:
        return f"{self.kind}_{self.key}"

    @property
    def import_field(self) -> str:
        """The field's name in an import, and the header in an export."""
        return f"{self.kind}:{self.key}"
