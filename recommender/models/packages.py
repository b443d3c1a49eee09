"""The log of package slates and their events. Their items have ordinary slates and events too."""

import uuid

from django.db import models
from django.utils import timezone

from recommender.models.visitors import Visitor


class PackageSlate(models.Model):
    """An immutable record of the packages that one request returned."""

    FORMAT = 1

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    visitor = models.ForeignKey(Visitor, models.CASCADE, related_name="package_slates")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    catalogue = models.CharField(max_length=100, help_text="That of the first slot.")
    content = models.JSONField(
        help_text="The format, limit and slots, and each package's items, utility and terms."
    )

    def __str__(self) -> str:
        return f"Package slate {self.id.hex[:8]}"


class PackageEvent(models.Model):
    """A visitor's action on one package, or on one of its slots."""

    class Type(models.TextChoices):
        OPEN = "open"
        LOCK = "lock"
        SWAP = "swap"
        BOOK = "book"

    # Derived from the other fields, so that a repeated event is stored once.
    id = models.UUIDField(primary_key=True)
    slate = models.ForeignKey(PackageSlate, models.CASCADE, related_name="events")
    created_at = models.DateTimeField(default=timezone.now)
    type = models.CharField(max_length=10, choices=Type)
    position = models.PositiveSmallIntegerField()
    slot_index = models.PositiveSmallIntegerField(null=True, blank=True)

    class Meta:
        default_permissions = []

    def __str__(self) -> str:
        return f"{self.type} on package {self.position}"
