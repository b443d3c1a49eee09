"""Removes account data from Django's session, admin log and cache tables."""

from django.conf import settings
from django.contrib.admin.models import LogEntry
from django.contrib.auth import SESSION_KEY
from django.contrib.contenttypes.models import ContentType
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.db import connection
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from users.models import User


def delete_user_sessions(user: User) -> None:
    """Delete every session of `user`, expired or not.

    Sessions have no user column, so this decodes them all. One that no longer decodes, after a
    change of `SECRET_KEY`, is unusable but may hold the username, and is deleted too.
    """
    store, session_keys = SessionStore(), []
    for key, encoded in Session.objects.values_list("session_key", "session_data").iterator():
        data = store.decode(encoded)
        if not data or data.get(SESSION_KEY) == str(user.pk):
            session_keys.append(key)
    Session.objects.filter(pk__in=session_keys).delete()


def get_user_log_entries() -> QuerySet[LogEntry]:
    """Return the admin log entries whose object is a user."""
    return LogEntry.objects.filter(content_type=ContentType.objects.get_for_model(User))


def anonymise_log_entries(entries: QuerySet[LogEntry]) -> None:
    """Remove the object's name and id. Each entry keeps its author, time and action."""
    entries.update(object_id=None, object_repr="Deleted user", change_message="")


def anonymise_orphaned_log_entries() -> None:
    """Anonymise entries about users who were deleted without `pre_delete`, or by 0.3 or earlier."""
    user_ids = User.objects.values_list(Cast("pk", TextField()))
    entries = get_user_log_entries().filter(object_id__isnull=False)
    anonymise_log_entries(entries.exclude(object_id__in=user_ids))


def delete_expired_rows() -> None:
    """Delete expired sessions and expired sign-in rate limit counters."""
    SessionStore.clear_expired()
    # Django's database cache deletes expired rows only when they are read or the table is full.
    table = connection.ops.quote_name(str(settings.CACHES["default"]["LOCATION"]))
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {table} WHERE expires < %s", [now])
