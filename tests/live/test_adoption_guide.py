"""The commands of docs/adopting.md, embedded or on PostgreSQL with a Celery worker."""

import csv
import re
import shlex
import subprocess
import sys

from tests.support.site import ROOT, Site, wait_until

GUIDE = (ROOT / "docs/adopting.md").read_text()


def run_script(site, script, **variables):
    process = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=site.directory,
        env=site.environment | {"no_proxy": "127.0.0.1", **variables},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout.splitlines()


def test_guide_reaches_a_ranking_and_a_running_experiment():
    setup_script, *request_scripts = re.findall("```sh\n(.*?)```", GUIDE, re.DOTALL)
    samples = re.findall("```csv\n(.*?)```", GUIDE, re.DOTALL)
    with Site() as site:
        for name, sample in zip(["hotels.csv", "events.csv"], samples, strict=True):
            (site.directory / name).write_text(sample)
        # The real `run` would install a second environment.
        command = shlex.join([sys.executable, str(ROOT / "manage.py")])
        (site.directory / "run").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (site.directory / "run").chmod(0o700)
        key = run_script(site, f'{setup_script}echo "$KEY"')[-1]
        assert site.execute_sql("SELECT count(*) FROM recommender_population") == [(1,)]

        site.serve("serve", "--workers", 1)
        if site.environment.get("REDIS_URL"):
            site.celery("worker", "--concurrency", 1)
        script = "".join(request_scripts)
        output_lines = run_script(site, script, KEY=key, API=f"{site.url.rstrip('/')}/api/v1")

        expected_lines = re.findall(r"\S +# (.+)", script)
        assert len(expected_lines) == 4
        assert [line for line in output_lines if line in expected_lines] == expected_lines
        with (site.directory / "results.csv").open(newline="") as file:
            (row,) = (row for row in csv.DictReader(file) if row["measure"] == "revenue")
        assert (row["arm_a"], row["arm_b"]) == ("upstream", "taste")
        assert int(row["visitors_a"]) + int(row["visitors_b"]) == 30
        stale_query = "SELECT id FROM recommender_visitor WHERE processed_revision < revision"
        wait_until(lambda: not site.execute_sql(stale_query))
        assert site.execute_sql("SELECT stage FROM recommender_failure") == []
