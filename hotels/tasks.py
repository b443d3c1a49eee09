"""Celery tasks. Only a worker imports this module."""

from celery import shared_task
from django.db import close_old_connections

from hotels.importing.uploads.runner import TASK_NAME, run_job


@shared_task(name=TASK_NAME, ignore_result=True)
def run_import_job(job_id: str) -> None:
    close_old_connections()
    run_job(job_id)
