"""The event log: slates, events, tombstones and imported ratings."""

import uuid

from django.db import models
from django.utils import timezone

from recommender.engine.feedback.ratings import MIN_POSITIVE_RATING
from recommender.models.experiments import Experiment
from recommender.models.visitors import Visitor


class ImportedRating(models.Model):
    """A rating from another system, whose rater id is stored only as a keyed digest."""

    catalogue = models.CharField(max_length=100)
    rater = models.CharField(max_length=16)
    item = models.CharField(max_length=200)
    rating = models.FloatField(help_text="Out of 10.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["catalogue", "rater", "item"], name="one_rating_each")
        ]

    def __str__(self) -> str:
        return f"Rating of {self.item}"


class Tombstone(models.Model):
    """An undo of a visitor's events on an item or, with no item, the end of a session.

    It applies to earlier events that an offline client sends later.
    """

    visitor = models.ForeignKey(Visitor, models.CASCADE, related_name="tombstones")
    created_at = models.DateTimeField(default=timezone.now)
    catalogue = models.CharField(max_length=100)
    item = models.CharField(max_length=200, blank=True)
    types = models.JSONField(default=list, help_text="Of the events that were taken back.")

    def __str__(self) -> str:
        return f"Tombstone {self.pk}"


class Slate(models.Model):
    """An immutable record of a list as it was shown."""

    class Kind(models.TextChoices):
        PICKS = "picks"
        SEARCH = "search", "Page of search results"
        NEAR = "near", "Near misses"
        RANKING = "ranking", "The caller's own candidates"
        LINK = "link", "One item, reached by a link"
        SERVER = "server", "Ranking for the server API"
        IMPRESSION = "impression", "List that the operator displayed"
        PACKAGE = "package", "One slot of a package slate"

    EXTERNAL_KINDS = Kind.SERVER, Kind.IMPRESSION
    """The operator's own lists. They have no basis, and `features` holds only live values."""
    CATALOGUE_SCOPE = "*"
    """The `scope` of `EXTERNAL_KINDS`, whose items may be from any scope."""
    SKIPPABLE_KINDS = Kind.PICKS, Kind.SEARCH, Kind.RANKING
    """The kinds that count as skipped when the next event is on another slate."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    visitor = models.ForeignKey(Visitor, models.CASCADE, related_name="slates", db_index=False)
    created_at = models.DateTimeField(default=timezone.now)
    catalogue = models.CharField(max_length=100)
    kind = models.CharField(max_length=10, choices=Kind)
    scope = models.CharField(max_length=200, blank=True)
    filters = models.JSONField(default=dict)
    items = models.JSONField(help_text="Keys, from position 1 on.")
    features = models.JSONField(help_text="The items' raw values at that moment.")
    reasons = models.JSONField(default=list)
    strategy = models.CharField(max_length=100, help_text="Or the order of a search.", blank=True)
    fallback = models.JSONField(
        null=True, blank=True, help_text="The strategy that could not serve, and the cause."
    )
    promoted = models.JSONField(
        null=True, blank=True, help_text="The keys that a rule moved up. They teach nothing."
    )
    out_of_scope_keys = models.JSONField(
        null=True, blank=True, help_text="The keys from other scopes, which cannot be compared."
    )
    experiment = models.ForeignKey(
        Experiment, models.SET_NULL, null=True, blank=True, related_name="slates", db_index=False
    )
    arm = models.CharField(max_length=1, blank=True, help_text="A or B, in an A/B experiment.")
    teams = models.TextField(
        blank=True, help_text="If interleaved, who drafted each position: A, B, or - for neither."
    )
    basis_version = models.CharField(max_length=20)
    population_version = models.PositiveBigIntegerField(default=0)
    # A digest of the slate's inputs. A request with the same inputs reuses the slate.
    fingerprint = models.CharField(max_length=16, blank=True, editable=False)
    caller_positions = models.JSONField(
        null=True, blank=True, help_text="Each item's position in the ranking request, from 1."
    )
    is_ordered = models.BooleanField(
        default=True, db_default=True, help_text="False if the caller's order has no meaning."
    )
    # No foreign key: the ranking may expire first, and an index would slow every insert.
    ranking_id = models.UUIDField(
        null=True, blank=True, help_text="The ranking that this impression displayed."
    )

    class Meta:
        indexes = [
            models.Index(fields=["visitor", "created_at"], name="slates_of_visitor"),
            models.Index(fields=["created_at"], name="slates_by_time"),
            models.Index(
                fields=["experiment"],
                condition=models.Q(experiment__isnull=False),
                name="slates_of_experiment",
            ),
        ]

    def __str__(self) -> str:
        return f"Slate {self.id.hex[:8]}"


class Event(models.Model):
    """A visitor's action on one item.

    A new type needs a member of `Type`, a member of the engine's `EventStrength` with the same
    name if it is a choice, and an entry in each of the tuples below that applies to it.
    """

    class Type(models.TextChoices):
        CLICK = "click"
        SAVE = "save"
        DISMISS = "dismiss"
        RATING = "rating"
        BOOK_CLICK = "book_click"
        BOOKING = "booking"
        VIEW = "view"

    POSITIVE_TYPES = Type.CLICK, Type.SAVE, Type.RATING, Type.BOOK_CLICK
    """The types by which a visitor shows interest in an item, and which they can undo."""
    TOGGLE_TYPES = Type.SAVE, Type.DISMISS
    """The types that a page can record again after an undo."""
    PERSISTENT_TYPES = Type.SAVE, Type.RATING, Type.DISMISS
    """The types that the visitor can list, and that therefore outlive their slate."""
    BOOKING_TYPES = Type.BOOK_CLICK, Type.BOOKING
    """The types that are retained until a booking can no longer be confirmed or cancelled."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    visitor = models.ForeignKey(Visitor, models.CASCADE, related_name="events", db_index=False)
    created_at = models.DateTimeField(default=timezone.now)
    catalogue = models.CharField(max_length=100)
    type = models.CharField(max_length=20, choices=Type)
    item = models.CharField(max_length=200)
    rating = models.FloatField(null=True, blank=True, help_text="Out of 10.")
    value = models.FloatField(null=True, blank=True, help_text="A booking's total, for example.")
    currency = models.CharField(max_length=3, blank=True, default="", db_default="")
    # The row is kept, so that a late retry cannot reactivate the event.
    undone = models.BooleanField(default=False)
    session_ended_at = models.DateTimeField(null=True, blank=True)
    # Only an import or the server API stores none. A visitor's own event gets a `LINK` slate.
    slate = models.ForeignKey(Slate, models.CASCADE, null=True, blank=True, related_name="events")
    skipped_slate = models.ForeignKey(
        Slate,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        help_text="The newest other list that the visitor had been shown.",
    )

    class Meta:
        indexes = [
            models.Index(fields=["visitor", "created_at"], name="events_of_visitor"),
            models.Index(fields=["created_at"], name="events_by_time"),
        ]

    def __str__(self) -> str:
        return f"{self.type} on {self.item}"

    @property
    def overrides_dismissal(self) -> bool:
        """Whether this event is positive enough to undo an earlier dismissal of its item."""
        is_weak = self.type in (self.Type.VIEW, self.Type.CLICK, self.Type.DISMISS)
        return not is_weak and (self.rating is None or self.rating >= MIN_POSITIVE_RATING)
