"""Signal receivers for sign-in, sign-out, changes to accounts, and the hourly clean-up."""

from typing import Any

from django.contrib.auth.signals import user_logged_in, user_logged_out
from django.db.models.signals import post_save, pre_delete
from django.dispatch import receiver
from django.http import HttpRequest

from recommender.host import Visitor, cleanup_due
from users import accounts, cleanup, shortlist_trips, shortlists
from users.models import User


@receiver(user_logged_in)
def move_saved_hotels_to_account(request: HttpRequest, user: User, **_: Any) -> None:
    if hotel_ids := shortlists.parse_cookie(request, shortlists.SAVED):
        shortlists.merge_saved_hotels(user, hotel_ids)
        trips = shortlist_trips.parse_trip_cookie(request, shortlists.SAVED)
        shortlist_trips.update_saved_trips(user, trips)
    _mark_cookies_for_deletion(request, shortlists.SAVED)


@receiver(user_logged_out)
def clear_shortlist_cookies(request: HttpRequest, **_: Any) -> None:
    _mark_cookies_for_deletion(request, shortlists.SAVED, shortlists.COMPARED)


def _mark_cookies_for_deletion(request: HttpRequest, *names: str) -> None:
    keys = *names, *(shortlists.TRIP_COOKIES[name] for name in names)
    vars(request)["cookies_to_delete"] = [key for key in keys if key in request.COOKIES]


@receiver(post_save, sender=Visitor)
def record_account_consent(instance: Visitor, created: bool, **_: Any) -> None:
    """Mark the account as having answered, so that any later erasure counts as a refusal."""
    if created and instance.user_id:
        User.objects.filter(pk=instance.user_id).update(has_answered_consent=True)


@receiver(pre_delete, sender=User)
def erase_user_references(instance: User, **_: Any) -> None:
    """Erase the references that no foreign key cascades to, however the user is deleted."""
    cleanup.delete_user_sessions(instance)
    cleanup.anonymise_log_entries(cleanup.get_user_log_entries().filter(object_id=instance.pk))


@receiver(post_save, sender=User)
def disable_demo_superuser_if_replaced(instance: User, **_: Any) -> None:
    if instance.is_superuser and instance.is_active:
        accounts.disable_demo_superuser()


@receiver(cleanup_due)
def run_hourly_cleanup(**_: Any) -> None:
    cleanup.delete_expired_rows()
    cleanup.anonymise_orphaned_log_entries()
    # `QuerySet.update()` can promote a superuser without sending `post_save`.
    accounts.disable_demo_superuser()
