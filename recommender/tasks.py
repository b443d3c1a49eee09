"""Celery tasks. They are sent by name, and only a host that uses Celery imports this module."""

from typing import Any

from celery import Task, shared_task
from celery.beat import Service
from celery.signals import beat_init, worker_init

from recommender.background import jobs
from recommender.background.dispatch import TASK_PREFIX
from recommender.candidates import assignment
from recommender.learning import updates


@shared_task(name=TASK_PREFIX + "update_posterior", ignore_result=True)
def update_posterior(visitor_id: int) -> None:
    """Repair, sample and rank in one task, since the steps share arrays too large for a message."""
    with jobs.capture_job_errors("update"):
        updates.run_update(visitor_id)


def _create_job_task(name: str) -> Task[[], None]:
    def run_if_due() -> None:
        with jobs.capture_job_errors(name):
            jobs.run_if_due(name)

    return shared_task(name=TASK_PREFIX + name, ignore_result=True)(run_if_due)


JOB_TASKS = {name: _create_job_task(name) for name in jobs.JOBS}


@beat_init.connect
def schedule_periodic_tasks(sender: Service, **_: Any) -> None:
    for name, task in JOB_TASKS.items():
        options = {"expires": jobs.JOBS[name].interval.total_seconds()}
        sender.scheduler.add(
            name=name, task=task.name, schedule=jobs.POLL_INTERVAL_SECONDS, options=options
        )


@worker_init.connect
def warm_up_worker(**_: Any) -> None:
    assignment.warm_up()
