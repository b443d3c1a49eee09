"""The audit log of imports and bulk actions, and the column mappings that staff chose."""

from django.conf import settings
from django.db import models
from django.utils import timezone


class BulkChange(models.Model):
    """One import of hotels, bulk action or undo."""

    class Action(models.TextChoices):
        IMPORT = "import"
        RETIRE = "retire"
        RESTORE = "restore"
        DELETE = "delete"
        UNDO = "undo"

    action = models.CharField(max_length=10, choices=Action)
    source = models.CharField(max_length=300, blank=True)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+"
    )
    created_at = models.DateTimeField(default=timezone.now)
    undone_at = models.DateTimeField(null=True, blank=True)
    counts = models.JSONField(default=dict, help_text="The number of hotels by kind of change.")
    largest_changes = models.JSONField(default=list)
    added_destination_ids = models.JSONField(default=list)

    class Meta:
        default_permissions = ["view"]

    def __str__(self) -> str:
        return f"{self.get_action_display()} {self.pk}"


class BulkChangeBatch(models.Model):
    """A compressed list of `hotels.importing.history.recorder.Entry`."""

    change = models.ForeignKey(BulkChange, models.CASCADE, related_name="batches")
    entries = models.BinaryField()

    class Meta:
        default_permissions = []

    def __str__(self) -> str:
        return f"Batch {self.pk}"


class SavedMapping(models.Model):
    """The fields that staff chose for the columns of files with one set of headers."""

    headers_digest = models.CharField(max_length=64, primary_key=True)
    column_fields = models.JSONField()

    class Meta:
        default_permissions = []

    def __str__(self) -> str:
        return f"Mapping {self.pk[:8]}"
