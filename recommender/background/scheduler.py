"""Daemon threads in each web process, so that no request waits for a broker or a task."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, override

from recommender.background import dispatch, jobs
from recommender.background.dispatch import UpdateQueue
from recommender.conf import get_config
from recommender.learning import updates

IDLE_SECONDS = 0.05
"""An in-process update waits until no request has started for this long, as they share a core."""
MAX_DEFER_SECONDS = 3.0
"""The longest that a busy process defers an update."""


class Scheduler(ABC):
    """Runs updates and periodic jobs in separate threads, so that a job delays no update."""

    def __init__(self, queue: UpdateQueue) -> None:
        self.queue = queue
        self.last_request_time = 0.0
        self._threads: dict[Callable[[], None], threading.Thread] = {}
        self._lock = threading.Lock()

    def start(self) -> None:
        """Start each thread that is not running. Threads do not survive a fork."""
        with self._lock:
            for loop in self.run_update_loop, self.run_job_loop:
                if loop not in self._threads or not self._threads[loop].is_alive():
                    thread = threading.Thread(target=loop, name="recommender", daemon=True)
                    thread.start()
                    self._threads[loop] = thread

    def debounce(self, visitor_id: int) -> None:
        self.queue.debounce(visitor_id, updates.DEBOUNCE_DELAY.total_seconds())

    @abstractmethod
    def run_update_loop(self) -> None:
        """Process the update queue for the life of the process."""

    @abstractmethod
    def run_job_loop(self) -> None:
        """Trigger the periodic jobs for the life of the process."""

    def _defer_if_active(self, visitor_id: int) -> bool:
        """Debounce again and return True if the visitor has a recent event in any process."""
        if is_active := updates.has_recent_event(visitor_id):
            self.debounce(visitor_id)
        return is_active

    def _wait_for_updates(self) -> None:
        time.sleep(updates.DEBOUNCE_DELAY.total_seconds() / 4)


class ThreadScheduler(Scheduler):
    """Runs all background work in this process."""

    @override
    def run_update_loop(self) -> None:
        next_poll_time = 0.0
        while True:
            if next_poll_time <= time.monotonic():
                next_poll_time = time.monotonic() + jobs.POLL_INTERVAL_SECONDS
                with jobs.capture_job_errors(jobs.CATCH_UP):
                    jobs.run_if_due(jobs.CATCH_UP)
            is_busy = time.monotonic() - self.last_request_time < IDLE_SECONDS
            if (visitor_id := self.queue.pop(MAX_DEFER_SECONDS if is_busy else 0)) is None:
                self._wait_for_updates()
                continue
            with jobs.capture_job_errors("update"):
                if not self._defer_if_active(visitor_id):
                    updates.run_update(visitor_id)

    @override
    def run_job_loop(self) -> None:
        while True:
            for name in jobs.JOBS:
                if name != jobs.CATCH_UP:
                    with jobs.capture_job_errors(name):
                        jobs.run_if_due(
                            name,
                            jobs.run_in_subprocess if get_config().JOBS_APART else jobs.run_job,
                        )
            time.sleep(jobs.POLL_INTERVAL_SECONDS)


class CeleryScheduler(Scheduler):
    """Debounces updates in this process, and sends all work to Celery."""

    @override
    def run_update_loop(self) -> None:
        while True:
            if (visitor_id := self.queue.pop()) is None:
                self._wait_for_updates()
                continue
            with jobs.capture_job_errors("queue"):
                try:
                    if not self._defer_if_active(visitor_id):
                        dispatch.enqueue_updates([visitor_id])
                except Exception:
                    # Each queued update would hit the same timeout while the queue keeps growing.
                    self.queue.clear()
                    raise

    @override
    def run_job_loop(self) -> None:
        """Send the overdue jobs, because many hosts run workers without Celery beat."""
        while True:
            time.sleep(3 * jobs.POLL_INTERVAL_SECONDS)
            with jobs.capture_job_errors("queue"):
                for name in jobs.get_overdue_jobs():
                    dispatch.send_task(
                        name, expiry_seconds=jobs.JOBS[name].interval.total_seconds()
                    )


SCHEDULERS: dict[str, Scheduler] = {
    "thread": ThreadScheduler(dispatch.update_queue),
    "celery": CeleryScheduler(dispatch.update_queue),
}
"""The scheduler for each value of `BACKGROUND`. "off" has none."""


def schedule_update(visitor_id: int, **_: Any) -> None:
    """Queue the visitor's posterior update, debounced so that a burst of events causes one."""
    if scheduler := SCHEDULERS.get(get_config().BACKGROUND):
        scheduler.debounce(visitor_id)
        scheduler.start()


def start_background_threads(**_: Any) -> None:
    """Start the configured scheduler's threads, and record that a request has started."""
    if scheduler := SCHEDULERS.get(get_config().BACKGROUND):
        scheduler.last_request_time = time.monotonic()
        scheduler.start()
