"""The periodic jobs, which a background thread or Celery beat triggers.

Any process may trigger any job at any time. The database holds each job's due time and lease, so a
restart neither skips nor repeats a run.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from django.db import close_old_connections
from django.utils import timezone

from recommender import failures
from recommender.background import dispatch
from recommender.experiments import results
from recommender.learning import populations, updates
from recommender.maintenance import retention
from recommender.models.jobs import Job
from recommender.reporting import rollup
from recommender.signals import cleanup_due
from recommender.visitors import keyed_digests, rate_limits

EXIT_STATUS_FAILED = 3
"""The exit status of a job that failed, and has recorded its own failure."""
POLL_INTERVAL_SECONDS = 10.0
"""How often a thread or Celery beat checks for due jobs."""


@dataclass(frozen=True)
class PeriodicJob:
    """A function and its schedule."""

    function: Callable[[], object]
    interval: timedelta
    timeout: timedelta = timedelta(minutes=30)
    """After this long, a run is assumed to have died with its process, and is due again."""


def requeue_stale_updates() -> None:
    """Queue the updates that failed, or that were lost with a process or with Redis."""
    dispatch.enqueue_updates(updates.get_overdue_visitor_ids())


def run_cleanup() -> None:
    """Delete obsolete leases and counters, rotate digest keys, and send `cleanup_due`."""
    updates.delete_obsolete_leases()
    rate_limits.delete_expired_counters()
    keyed_digests.reencrypt_digest_keys()
    cleanup_due.send(sender=None)


CATCH_UP = "catch_up"
JOBS = {
    CATCH_UP: PeriodicJob(
        requeue_stale_updates, timedelta(seconds=30), timeout=timedelta(seconds=30)
    ),
    "fit_populations": PeriodicJob(populations.fit_due_populations, timedelta(minutes=5)),
    "refresh_results": PeriodicJob(results.refresh_results, timedelta(minutes=5)),
    "refresh_totals": PeriodicJob(rollup.refresh_totals, timedelta(minutes=5)),
    "expire": PeriodicJob(retention.apply_retention, timedelta(hours=1)),
    "sweep": PeriodicJob(run_cleanup, timedelta(hours=1)),
}


def run_job(name: str) -> None:
    """Run the job `name` in this process, and record its success."""
    JOBS[name].function()
    Job.objects.filter(name=name).update(succeeded_at=timezone.now())


def run_in_subprocess(name: str) -> None:
    """Run a job in a child process, which frees its memory and records its own errors."""
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "django", "run_job", name]
    process = subprocess.run(command, env=os.environ | paths, stdin=subprocess.DEVNULL)
    if process.returncode != EXIT_STATUS_FAILED:
        process.check_returncode()


def run_if_due(name: str, run: Callable[[str], None] = run_job) -> None:
    """Call `run(name)` if the job is due and this process acquires its lease."""
    job, now = JOBS[name], timezone.now()
    row, _ = Job.objects.get_or_create(name=name, defaults={"due_at": now + job.interval})
    rows, lease_expiry = Job.objects.filter(name=name), now + job.timeout
    if row.due_at > now or not rows.filter(due_at=row.due_at).update(due_at=lease_expiry):
        return
    try:
        run(name)
    finally:
        rows.filter(due_at=lease_expiry).update(due_at=now + job.interval)


def get_overdue_jobs() -> list[str]:
    """Return the names of the jobs that a running Celery beat would have triggered by now."""
    scheduled_jobs = Job.objects.filter(
        due_at__gt=timezone.now() - timedelta(seconds=3 * POLL_INTERVAL_SECONDS)
    )
    return sorted(JOBS.keys() - set(scheduled_jobs.values_list("name", flat=True)))


@contextmanager
def capture_job_errors(stage: str) -> Iterator[None]:
    """Record and suppress any error of background work, and close broken connections."""
    try:
        close_old_connections()
        yield
    except Exception as error:
        close_old_connections()
        failures.record_failure(stage, error)
    finally:
        close_old_connections()
