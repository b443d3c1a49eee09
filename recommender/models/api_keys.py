"""API keys, which authenticate an operator's own servers."""

from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone


class ApiKey(models.Model):
    """A credential for the `server/` and `staff/` endpoints. Only its hash is stored."""

    class Scope(models.TextChoices):
        RANKINGS = "rankings", "rankings: rank candidates"
        EVENTS = "events", "events: record events"
        USERS = "users", "users: merge, export and erase users"
        STAFF = "staff", "staff: change the catalogue and confirm bookings"

    name = models.CharField(max_length=100, help_text="The system that uses the key.")
    token_hash = models.CharField(max_length=64, unique=True, editable=False)
    prefix = models.CharField("starts with", max_length=20, editable=False)
    scopes = models.JSONField(default=list)
    max_per_minute = models.PositiveIntegerField(
        "requests a minute",
        default=60_000,
        validators=[MinValueValidator(1)],
        help_text="Each server process counts separately.",
    )
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    last_used_at = models.DateTimeField(null=True, editable=False)
    revoked_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return self.name
