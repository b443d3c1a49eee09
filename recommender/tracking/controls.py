"""Changes to a visitor's history other than events: reset, forget, new session and merge."""

from django.db import IntegrityError, transaction
from django.db.models import F, Q, TextField, Value
from django.db.models.functions import Concat

from recommender.catalogues.base import Catalogue
from recommender.models import Event, Visitor
from recommender.tracking import events
from recommender.visitors.lifecycle import (
    increment_revision,
    lock_visitor,
    replace_token,
)


def reset_visitor(visitor: Visitor) -> None:
    """Delete the visitor's history and everything derived from it, but keep the visitor."""
    with transaction.atomic():
        increment_revision(visitor)
        visitor.slates.only("pk").delete()
        visitor.events.all().delete()
        visitor.package_slates.only("pk").delete()
        visitor.adjustments.all().delete()
        visitor.posteriors.all().delete()
        visitor.cached_rankings.all().delete()
        visitor.tombstones.all().delete()
        # An update that is still running on the old history will find its revision processed.
        Visitor.objects.filter(pk=visitor.pk).update(
            seen="", dismissed="", has_adjustments=False, processed_revision=F("revision") - 1
        )
    events.notify_history_changed(visitor)


def forget_item(catalogue: Catalogue, visitor: Visitor, item: str) -> None:
    """Undo every positive event on `item`, and delete the visitor's cached rankings."""
    with transaction.atomic():
        events.undo_on_item(catalogue, visitor, item, *Event.POSITIVE_TYPES)
        visitor.cached_rankings.all().delete()


def start_new_trip(catalogue: Catalogue, visitor: Visitor) -> None:
    """Mark a change point: earlier events are discounted unless the next ones confirm them."""
    with transaction.atomic():
        increment_revision(visitor)
        ended_at = visitor.tombstones.create(catalogue=catalogue.name).created_at
        in_session = Q(catalogue=catalogue.name, session_ended_at=None)
        visitor.events.filter(in_session).update(session_ended_at=ended_at)
        if visitor.has_adjustments:
            visitor.adjustments.filter(in_session).update(session_ended_at=ended_at)
        # A click on a reused slate would join a choice of the previous session.
        visitor.slates.exclude(fingerprint="").update(fingerprint="")
        visitor.cached_rankings.all().delete()
    events.notify_history_changed(visitor)


def merge_into_account(visitor: Visitor, user_id: int) -> None:
    """Transfer an anonymous visitor's history to a user, and invalidate its token."""
    with transaction.atomic():
        lock_visitor(visitor)
        # Locked, to serialise the merge with an erasure of the owner.
        owners = Visitor.objects.select_for_update().filter(user=user_id).exclude(pk=visitor.pk)
        if (owner := owners.first()) is None:
            replace_token(visitor)
            try:
                with transaction.atomic():
                    anonymous_visitor = Visitor.objects.filter(pk=visitor.pk)
                    anonymous_visitor.update(user=user_id, token_hash=visitor.token_hash)
            except IntegrityError:
                owner = owners.get()  # Another device has signed in concurrently.
            else:
                visitor.user_id = user_id
                return
        _transfer_history(visitor, owner)


def merge_external_visitors(source: Visitor, target: Visitor) -> None:
    """Transfer the history of `source` to `target`, and delete `source`."""
    with transaction.atomic():
        # A batch of events locks its visitors in this order too.
        for visitor in sorted([source, target], key=lambda visitor: visitor.token_hash):
            lock_visitor(visitor)
        _transfer_history(source, target)


def _transfer_history(visitor: Visitor, owner: Visitor) -> None:
    """Move the rows of `visitor`, which the caller has locked, to `owner`, and delete `visitor`."""
    increment_revision(owner)
    visitor.refresh_from_db(fields=["seen"])
    Visitor.objects.filter(pk=owner.pk).update(
        seen=Concat("seen", Value(visitor.seen), output_field=TextField())
    )
    visitor.slates.update(visitor=owner, fingerprint="")
    visitor.events.update(visitor=owner)
    visitor.package_slates.update(visitor=owner)
    visitor.tombstones.update(visitor=owner)
    if visitor.adjustments.update(visitor=owner):
        owner.has_adjustments = True
        owner.save(update_fields=["has_adjustments"])
    events.reconcile_dismissals(owner)
    visitor.delete()
    events.notify_history_changed(owner)
