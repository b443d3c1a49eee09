"""The site's settings, plus a minimal DRF view of one insert that validates the baseline."""

from config.settings import *  # noqa: F403

ROOT_URLCONF = "benchmarks.site.bare_urls"
