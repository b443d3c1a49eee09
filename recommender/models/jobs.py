"""Coordination of background work between processes. These rows are disposable."""

from django.db import models
from django.utils import timezone


class Failure(models.Model):
    """The count of one handled error on one day. It holds no visitor's id or data."""

    day = models.DateField()
    stage = models.CharField(max_length=100, help_text="A slate, an update or a periodic job.")
    error = models.CharField(max_length=200, help_text="Its type, and where it was raised.")
    count = models.PositiveIntegerField(default=1)
    last_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["day", "stage", "error"], name="one_failure_a_day")
        ]

    def __str__(self) -> str:
        return f"{self.stage}: {self.error}"


class Job(models.Model):
    """A periodic job's schedule. The process that advances `due_at` runs it."""

    name = models.CharField(max_length=100, primary_key=True)
    due_at = models.DateTimeField()
    succeeded_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name


class UpdateLease(models.Model):
    """A lease on a posterior update that is running or backing off. Success deletes it."""

    # No foreign key: erasing a visitor must neither wait for an update nor conflict with its lease.
    visitor_id = models.BigIntegerField(primary_key=True)
    revision = models.PositiveIntegerField()
    attempts = models.PositiveIntegerField(default=1)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Update of visitor {self.pk}"
