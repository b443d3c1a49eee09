"""The landmarks and alternative names that the search box finds."""

from typing import Any
from uuid import uuid4

from django.db import models

from hotels.models.destinations import Destination
from hotels.models.validators import build_range_validators

MAX_NAME_LENGTH = 100


class Landmark(models.Model):
    """A named point in or near a destination."""

    name = models.CharField(max_length=MAX_NAME_LENGTH)
    destination = models.ForeignKey(Destination, models.CASCADE, related_name="landmarks")
    latitude = models.FloatField(validators=build_range_validators(-90, 90))
    longitude = models.FloatField(validators=build_range_validators(-180, 180))
    aliases = models.TextField(blank=True, help_text="Its other names, one on each line.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["destination", "name"], name="unique_landmark_name")
        ]

    def __str__(self) -> str:
        return self.name


class Alias(models.Model):
    """Another name of a destination, or of one of its districts."""

    name = models.CharField(max_length=MAX_NAME_LENGTH)
    destination = models.ForeignKey(Destination, models.CASCADE, related_name="aliases")
    district = models.CharField(
        max_length=100, blank=True, help_text="Leave empty for an alias of the destination."
    )

    class Meta:
        verbose_name_plural = "aliases"
        constraints = [
            models.UniqueConstraint(fields=["destination", "district", "name"], name="unique_alias")
        ]

    def __str__(self) -> str:
        return self.name


class NamesVersion(models.Model):
    """A single row whose `token` changes with any name that the search box indexes."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    # A counter would repeat a value after a rollback or a restore.
    token = models.UUIDField(default=uuid4)

    def __str__(self) -> str:
        return str(self.token)

    @classmethod
    def advance(cls, **_: Any) -> None:
        """Invalidate the name index in every process. It can receive any signal."""
        NamesVersion.objects.bulk_create(
            [cls()], update_conflicts=True, unique_fields=["id"], update_fields=["token"]
        )
