"""The plugin's signals."""

from typing import Any

from django.dispatch import Signal

history_changed = Signal()
"""Sent with `visitor_id` after a change to that visitor's events has been committed."""
cleanup_due = Signal()
"""Sent by the hourly `sweep` job, in a thread or a Celery worker, for the host's own clean-up."""
visitor_signing_in = Signal()
"""Sent with `visitor` and `user`, before that anonymous visitor is merged or erased at sign-in."""
export_requested = Signal()
"""Sent with the `subject` of a data export. Each receiver returns a dictionary to add to it."""


def collect_exports(subject: object) -> dict[str, Any]:
    """Return the merged responses to `export_requested`. The plugin's `subject` is a visitor."""
    responses: list[tuple[Any, Any]] = export_requested.send(type(subject), subject=subject)
    return {name: value for _receiver, data in responses for name, value in data.items()}
