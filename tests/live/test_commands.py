"""Error messages and exit statuses of management commands."""

import subprocess
import sys

import pytest

from tests.support.site import ROOT, Site

pytestmark = pytest.mark.slow


def run_command(site, *arguments):
    command = [sys.executable, "manage.py", *arguments]
    return subprocess.run(command, cwd=ROOT, env=site.environment, capture_output=True, text=True)


@pytest.fixture
def site():
    with Site() as site:
        yield site


def test_unmigrated_database_error_suggests_migrate(site):
    process = run_command(site, "fit_population")
    assert process.returncode == 1
    assert "`migrate`" in process.stderr
    assert "Traceback" not in process.stderr


def test_failed_job_exits_with_status_3(site):
    site.run("migrate")
    assert run_command(site, "run_job", "sweep").returncode == 0
    site.execute_sql("ALTER TABLE recommender_updatelease RENAME TO elsewhere")
    assert run_command(site, "run_job", "sweep").returncode == 3
    assert site.execute_sql("SELECT stage, count FROM recommender_failure") == [("sweep", 1)]


def test_first_command_of_an_operator_migrates_the_database(site):
    assert site.run("create_api_key", "search").splitlines()[-1].startswith("key.")
