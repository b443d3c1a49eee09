"""The plugin's tables."""

from recommender.models.adjustments import Adjustment
from recommender.models.api_keys import ApiKey
from recommender.models.catalogues import CatalogueState, Rule, ScopeVersion
from recommender.models.experiments import Experiment
from recommender.models.imports import ImportedDay, ItemEventCount
from recommender.models.jobs import Failure, Job, UpdateLease
from recommender.models.learning import (
    Basis,
    CachedRanking,
    Constraint,
    CoViewedItems,
    Population,
    PopulationPin,
    Posterior,
)
from recommender.models.packages import PackageEvent, PackageSlate
from recommender.models.reporting import (
    BookingRollup,
    DailyRevenue,
    DailyTotal,
    RollupState,
    ShownItem,
    SlateRollup,
    VisitorCheckpoint,
)
from recommender.models.tracking import Event, ImportedRating, Slate, Tombstone
from recommender.models.visitors import AccountToken, DigestKey, RateLimitCounter, Visitor

__all__ = [
    "AccountToken",
    "Adjustment",
    "ApiKey",
    "Basis",
    "BookingRollup",
    "CachedRanking",
    "CatalogueState",
    "CoViewedItems",
    "Constraint",
    "DailyRevenue",
    "DailyTotal",
    "DigestKey",
    "Event",
    "Experiment",
    "Failure",
    "ImportedDay",
    "ImportedRating",
    "ItemEventCount",
    "Job",
    "PackageEvent",
    "PackageSlate",
    "Population",
    "PopulationPin",
    "Posterior",
    "RateLimitCounter",
    "RollupState",
    "Rule",
    "ScopeVersion",
    "ShownItem",
    "Slate",
    "SlateRollup",
    "Tombstone",
    "UpdateLease",
    "Visitor",
    "VisitorCheckpoint",
]
