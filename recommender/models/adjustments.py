"""A visitor's explicit adjustments to what is learned about them."""

import uuid

from django.db import models
from django.utils import timezone

from recommender.models.visitors import Visitor


class Adjustment(models.Model):
    """An event that confirms or removes a preference, or requests items relative to one item."""

    class Action(models.TextChoices):
        CONFIRM = "confirm"
        REMOVE = "remove"
        LOWER = "lower"
        HIGHER = "higher"
        SIMILAR = "similar"

    TRAIT_ACTIONS = Action.CONFIRM, Action.REMOVE
    """The actions that have a `leaning`. The others have an `item`."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    visitor = models.ForeignKey(Visitor, models.CASCADE, related_name="adjustments")
    created_at = models.DateTimeField(default=timezone.now)
    catalogue = models.CharField(max_length=100)
    scope = models.CharField(max_length=200, blank=True)
    action = models.CharField(max_length=10, choices=Action)
    leaning = models.TextField(blank=True, help_text="The code of the preference.")
    item = models.CharField(max_length=200, blank=True)
    feature = models.CharField(max_length=200, blank=True)
    value = models.FloatField(null=True, blank=True, help_text="The item's, as it was shown.")
    # The row is kept, so that a late retry cannot reactivate the adjustment.
    undone = models.BooleanField(default=False)
    session_ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        default_permissions = []

    def __str__(self) -> str:
        return self.code

    @property
    def code(self) -> str:
        """The reason code, such as "lower:price:". A trait action's is that of its preference."""
        return self.leaning or f"{self.action}:{self.feature}:"
