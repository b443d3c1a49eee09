"""The plugin's admin pages, one module for each. Importing a module registers its page."""

from recommender.admin import (  # noqa: F401
    api_keys,
    constraints,
    dashboard,
    events,
    experiments,
    failures,
    packages,
    populations,
    posteriors,
    rules,
    slates,
    visitors,
)
