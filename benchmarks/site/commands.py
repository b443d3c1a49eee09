"""Measure the time and peak memory of each command and job, each in a separate process."""

import json
import subprocess
import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.site.sites import BenchmarkSite
from benchmarks.site.timing import print_table
from recommender.background.jobs import JOBS
from tests.support.site import ROOT

# A process's peak starts at its parent's size, so a small process launches the command.
MEASURE_SCRIPT = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run([sys.executable, "manage.py", *sys.argv[1:]], check=True, stdout=sys.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6
print(json.dumps([time.perf_counter() - started, used.ru_utime + used.ru_stime, megabytes]))
"""
EXPORTED_VISITORS = 2000
UPDATE_COUNT = 20
UPDATE_SCRIPT = f"""
from recommender.learning import updates
for pk in Visitor.objects.filter(revision__gt=9).order_by("-pk").values_list("pk")[:{UPDATE_COUNT}]:
    Visitor.objects.filter(pk=pk[0]).update(processed_revision=0)
    updates.run_update(pk[0])
"""


def measure_command(site: BenchmarkSite, *arguments: object) -> tuple[float, float, int]:
    """Return a command's wall-clock seconds, CPU seconds and peak memory in MB."""
    command = [sys.executable, "-c", MEASURE_SCRIPT, *map(str, arguments)]
    process = subprocess.run(
        command, cwd=ROOT, env=site.environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    seconds, cpu_seconds, megabytes = json.loads(process.stdout)
    return seconds, cpu_seconds, round(megabytes)


def measure(site: BenchmarkSite, includes_full_scans: bool = False) -> None:
    """Stop the server, so that no job has already run, and measure each command.

    Commands that scan the whole event log take minutes on the large site, so they are optional.
    """
    ratings, rates = _write_ratings(site), site.write_rates()
    site.stop_processes()
    hotels, choices, all_choices = (site.directory / f"{name}.csv" for name in "abc")
    backup = site.directory / "backup.zip"

    def measure_commands() -> Iterator[tuple[str, float, float, int]]:
        yield (
            "Starting Django, which each figure includes",
            *measure_command(site, "shell", "-c", "pass"),
        )
        yield (
            f"{UPDATE_COUNT} thorough updates",
            *measure_command(site, "shell", "-c", UPDATE_SCRIPT),
        )
        for name in JOBS:
            yield f"run_job {name}", *measure_command(site, "run_job", name)
        assert not site.execute_sql("SELECT stage FROM recommender_failure")
        for name, *arguments in (
            ["fit_population"],
            ["export_hotels", hotels],
            ["import_hotels", hotels],
            ["import_rates", rates],
            ["import_ratings", ratings],
            ["evaluate_ratings", ratings],
        ):
            yield name, *measure_command(site, name, *arguments)
        export_command = "export_choices", "--visitors", str(EXPORTED_VISITORS)
        yield " ".join(export_command), *measure_command(site, *export_command, choices)
        if site.name == "small" or includes_full_scans:
            yield "export_choices", *measure_command(site, "export_choices", all_choices)
            all_choices.unlink()
            yield "backup", *measure_command(site, "backup", backup)
            with BenchmarkSite("empty", site.seed, "taste") as empty:
                yield "restore", *measure_command(empty, "restore", backup)
            yield "rebuild", *measure_command(site, "rebuild")
        if site.name == "small":
            yield "replay", *measure_command(site, "replay", choices)
            yield "simulate", *measure_command(site, "simulate", "--catalogue", hotels, "--jobs", 1)

    headings = ["", "Seconds", "Processor seconds", "Peak MB"]
    print_table(f"Commands and tasks, on the {site.name} database", headings, measure_commands())


def _write_ratings(site: BenchmarkSite) -> object:
    rng = np.random.default_rng(site.seed)
    rows = (
        {"user": user, "hotel": site.hotels[row]["external_id"], "rating": rng.integers(1, 11)}
        for user in range(2000)
        for row in rng.choice(len(site.hotels), 10, replace=False)
    )
    return site.write_csv("ratings", rows)
