"""Cities and regions."""

import unicodedata

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.urls import reverse
from django.utils.text import slugify

from hotels.models.validators import build_range_validators


def slugify_destination(name: str) -> str:
    """Return one slug for "Zürich", "ZURICH " and "zurich". Non-Latin letters are retained."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    base_letters = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return slugify(base_letters, allow_unicode=True)


class Destination(models.Model):
    """A city, or a region that contains cities."""

    name = models.CharField(max_length=100)
    slug = models.SlugField(max_length=100, unique=True, allow_unicode=True)
    region = models.ForeignKey(
        "self", models.PROTECT, null=True, blank=True, related_name="destinations"
    )
    country = models.CharField(
        max_length=2,
        blank=True,
        db_default="",
        default="",
        validators=[RegexValidator(r"^[A-Z]{2}\Z", "Use a two-letter code, such as FR.")],
        help_text="Imports use it to distinguish destinations that share a name.",
    )
    # A city's hotels are priced in it. A region compares its cities' prices in it.
    currency = models.CharField(
        max_length=3,
        blank=True,
        validators=[RegexValidator(r"^[A-Z]{3}\Z", "Use a three-letter code, such as EUR.")],
    )
    latitude = models.FloatField(
        null=True,
        blank=True,
        validators=build_range_validators(-90, 90),
        help_text="Of the centre. Leave empty to use the median of its hotels.",
    )
    longitude = models.FloatField(
        null=True, blank=True, validators=build_range_validators(-180, 180)
    )

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        """Return the name, with the country and slug of a namesake. Travellers see `name`."""
        if self.slug == slugify_destination(self.name):
            return self.name
        return f"{self.name} ({', '.join(filter(None, [self.country, self.slug]))})"

    def get_absolute_url(self) -> str:
        return reverse("hotels:search", args=[self.slug])

    def clean(self) -> None:
        self.slug = slugify_destination(self.slug)
        has_cities = bool(self.pk) and self.destinations.exists()
        if self.region and (self.region == self or self.region.region_id or has_cities):
            raise ValidationError({"region": "A region cannot lie in a region."})
        if (self.latitude is None) != (self.longitude is None):
            raise ValidationError("Give both coordinates of the centre, or neither.")
