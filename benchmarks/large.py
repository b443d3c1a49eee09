"""Fill an empty database with generated hotels, visitors, slates and events.

`python -m benchmarks.large [--scale 0.1]` fills the one that the environment names, and
`build(site)` that of a `tests.support.site.Site`. Nothing in it comes from real hotels or people.
"""

import argparse
import json
import subprocess
import sys

HOTEL_COUNT, VISITOR_COUNT, EVENT_COUNT = 500_000, 100_000, 2_000_000


def build(site, scale: float = 1, seed: int = 0) -> dict[str, int]:
    """Fill the database of a site that is not yet served, and return the row counts."""
    process, log = site.start("-m", "benchmarks.large", "--scale", scale, "--seed", seed)
    if process.wait():
        raise subprocess.SubprocessError(log.read_text())
    return json.loads(log.read_text().splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="From 0.0001 to 10.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not 0.0001 <= options.scale <= 10:
        parser.error("--scale must be from 0.0001 to 10.")

    import config  # noqa: F401 (before NumPy)

    # isort: split
    import django
    from django.core.management import call_command

    django.setup()
    from benchmarks.generated import NotEmptyError, fill_database

    call_command("migrate", verbosity=0)
    sizes = (
        round(full_size * options.scale) for full_size in (HOTEL_COUNT, VISITOR_COUNT, EVENT_COUNT)
    )
    try:
        print(json.dumps(fill_database(*sizes, options.seed)))
    except NotEmptyError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
