"""The example site, given a Celery app and nothing else: no setting, no autodiscovery, no beat."""

import os
import secrets
import subprocess
import sys

import pytest

from tests.support.site import ROOT, kill_process_group

pytestmark = pytest.mark.celery

SETTINGS = """
from celery import Celery
from config.settings import *

DATABASES["default"]["NAME"] = {database!r}
ALLOWED_HOSTS = ["testserver"]
app = Celery("nursery", broker={broker!r})
app.conf.broker_transport_options = {{"global_keyprefix": {prefix!r}}}
app.conf.broker_connection_retry_on_startup = True
"""
CLICK_SCRIPT = """
import re, time
from django.core.management import call_command
from django.test import Client
from recommender.background import jobs
from recommender.models import Posterior
from recommender.models.jobs import Job

call_command("migrate")
call_command("generate_stock")
jobs.POLL_INTERVAL_SECONDS = 0.1
client = Client()
client.post("/recommender/agree/")
client.get(re.search(r'/recommender/click/[^"]+', client.get("/").text)[0])
while not Posterior.objects.filter(sampling_mode=2) or Job.objects.count() < len(jobs.JOBS):
    time.sleep(0.1)
"""


def test_host_worker_runs_updates_and_periodic_jobs(tmp_path):
    database, log = str(tmp_path / "db.sqlite3"), tmp_path / "worker.log"
    broker, prefix = os.environ["REDIS_URL"], f"nursery-{secrets.token_hex(4)}:"
    (tmp_path / "queued.py").write_text(
        SETTINGS.format(database=database, broker=broker, prefix=prefix)
    )
    paths = os.pathsep.join(map(str, [ROOT / "examples" / "nursery", tmp_path, ROOT]))
    environment = os.environ | {"PYTHONPATH": paths, "DJANGO_SETTINGS_MODULE": "queued"}
    options = {"cwd": tmp_path, "env": environment}
    command = ["-m", "celery", "-A", "queued", "worker", "-P", "solo", "--without-mingle", "-linfo"]
    with log.open("w") as output:
        worker = subprocess.Popen(
            [sys.executable, *command], stderr=output, start_new_session=True, **options
        )
    try:
        shell_command = [
            sys.executable,
            "-m",
            "django",
            "shell",
            "--no-imports",
            "-c",
            CLICK_SCRIPT,
        ]
        subprocess.run(shell_command, check=True, timeout=90, **options)
    finally:
        kill_process_group(worker)
        print(log.read_text())
    assert "Task recommender.tasks.update_posterior" in log.read_text()
    assert "Task recommender.tasks.fit_populations" in log.read_text()
