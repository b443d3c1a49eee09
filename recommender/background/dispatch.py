"""Queue posterior updates in this process, or send them to Celery by task name.

Queued updates may be lost. A visitor's revision records in the database that an update is due, and
the `catch_up` job queues it again.
"""

import threading
import time
from collections import deque
from collections.abc import Sequence

from recommender.celery_app import get_celery_app
from recommender.conf import get_config

TASK_PREFIX = "recommender.tasks."
UPDATE_EXPIRY_SECONDS = 30
"""The interval of the `catch_up` job, which requeues every update that has not run by then."""


class UpdateQueue:
    """Visitors whose posterior update is pending in this process. Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._due_times: dict[int, float] = {}  # In ascending order of due time.
        self._backlog: deque[int] = deque()

    def debounce(self, visitor_id: int, delay_seconds: float) -> None:
        """Make the visitor's update due after `delay_seconds`, replacing any earlier due time."""
        with self._lock:
            self._due_times.pop(visitor_id, None)
            self._due_times[visitor_id] = time.monotonic() + delay_seconds

    def replace_backlog(self, visitor_ids: Sequence[int]) -> None:
        """Set the low-priority updates, which run only while no debounced update is due."""
        with self._lock:
            self._backlog = deque(visitor_ids)

    def pop(self, min_overdue_seconds: float = 0) -> int | None:
        """Return the next visitor that is overdue by `min_overdue_seconds`, or from the backlog."""
        with self._lock:
            visitor_id = next(iter(self._due_times), None)
            cutoff_time = time.monotonic() - min_overdue_seconds
            if visitor_id is not None and self._due_times[visitor_id] <= cutoff_time:
                del self._due_times[visitor_id]
                return visitor_id
            return self._backlog.popleft() if self._backlog else None

    def clear(self) -> None:
        with self._lock:
            self._due_times.clear()
            self._backlog.clear()


update_queue = UpdateQueue()


def enqueue_updates(visitor_ids: Sequence[int]) -> None:
    """Queue updates without debouncing. It can block on the broker, so no request may call it."""
    if get_config().BACKGROUND == "celery":
        for visitor_id in visitor_ids:
            send_task("update_posterior", visitor_id, expiry_seconds=UPDATE_EXPIRY_SECONDS)
    else:
        update_queue.replace_backlog(visitor_ids)


def send_task(name: str, *arguments: int, expiry_seconds: float) -> None:
    """Send the Celery task `name` of `recommender.tasks`, without importing that module."""
    signature = get_celery_app().signature(TASK_PREFIX + name, arguments)
    signature.apply_async(expires=expiry_seconds, ignore_result=True)
