"""Account export, deletion and deactivation, shared by the pages, the API and the admin."""

from contextlib import suppress
from typing import Any

from django.db import transaction

from recommender import host
from users.cleanup import delete_user_sessions
from users.models import User


def export_account(user: User) -> dict[str, Any]:
    """Return the account's part of a data export."""
    trips = {"saved_trips": user.saved_trips} if user.saved_trips else {}
    return {
        "account": user.get_export_fields(),
        "saved": user.saved,
        **trips,
    } | host.collect_exports(user)


@transaction.atomic
def delete_account(user: User) -> None:
    """Delete `user` and their history. A `pre_delete` receiver erases the other references."""
    # Unlike the cascade, this locks the visitor against concurrent writes.
    if visitor := host.visitor_of_account(user.pk):
        with suppress(host.Refusal):
            host.erase_visitor(visitor)
    user.delete()


@transaction.atomic
def disable_demo_superuser() -> None:
    """Disable the account with the demo's printed password, if another superuser is active."""
    superusers = User.objects.filter(is_superuser=True, is_active=True)
    for user in User.objects.filter(has_demo_password=True):
        if superusers.exclude(pk=user.pk).exists():
            # Reactivating the account must not restore the printed password.
            user.set_unusable_password()
            user.is_active = user.has_demo_password = False
            # Saving an inactive user also revokes its API tokens.
            user.save()
            delete_user_sessions(user)
