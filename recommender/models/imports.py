"""What remains of an operator's events after retention has deleted them. It names no visitor."""

from django.db import models

from recommender.models.tracking import Event


class ItemEventCount(models.Model):
    """The number of external visitors whose events of one type on one item have expired."""

    catalogue = models.CharField(max_length=100)
    item = models.CharField(max_length=200)
    type = models.CharField(max_length=20, choices=Event.Type)
    visitor_count = models.PositiveBigIntegerField()

    class Meta:
        default_permissions = []
        constraints = [
            models.UniqueConstraint(
                fields=["catalogue", "item", "type"], name="unique_item_event_count"
            )
        ]

    def __str__(self) -> str:
        return f"Count of {self.type} on {self.item}"


class ImportedDay(models.Model):
    """A checksum of one day of an imported file, so that expired rows are not imported twice."""

    catalogue = models.CharField(max_length=100)
    day = models.DateField()
    checksum = models.BigIntegerField()

    class Meta:
        default_permissions = []
        constraints = [
            models.UniqueConstraint(
                fields=["catalogue", "day", "checksum"], name="unique_imported_day"
            )
        ]

    def __str__(self) -> str:
        return f"Import of {self.day}"
