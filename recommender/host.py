"""The plugin's public API for a host site. Other modules may change without notice."""

from recommender.background.scheduler import start_background_threads
from recommender.candidates.assignment import warm_up
from recommender.candidates.item_cache import get_derived
from recommender.catalogues.base import Catalogue, Row
from recommender.catalogues.registry import register
from recommender.catalogues.versions import edition_of, one_moment
from recommender.db.snapshots import open_read_only_snapshot
from recommender.engine.cache import Kept
from recommender.engine.candidates.filters import Search
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.candidates.locations import EARTH_RADIUS_KM
from recommender.engine.candidates.map_clusters import MAX_ZOOM
from recommender.engine.candidates.overrides import Quotes, QuoteTable
from recommender.engine.explanations.favoured_ranges import FavouredArea, FavouredRange
from recommender.engine.explanations.preferences import Leaning
from recommender.engine.explanations.traits import Trait
from recommender.engine.features.types import Feature, Items, Number, Place, Tags
from recommender.engine.strategies.rating_based import Scorer
from recommender.engine.strategies.registry import register_strategy
from recommender.exceptions import Refusal
from recommender.maintenance.simulation import Simulation
from recommender.models import Adjustment, Event, Visitor
from recommender.progress import ProgressBar, create_progress_bar
from recommender.reporting.health import get_pipeline_health
from recommender.serving.adjustments import record_adjustment
from recommender.serving.cross_scope import get_blocked_keys, score_across_scopes
from recommender.serving.export import export_visitor, get_item_names
from recommender.serving.facets import Facets
from recommender.serving.map_markers import Marker, get_map_markers
from recommender.serving.package_slots import MAX_SLOT_SEARCHES, Slot
from recommender.serving.packages import (
    MAX_PACKAGE_COUNT,
    MAX_PACKAGE_SLOTS,
    Package,
    PackageItem,
    PackageReason,
    Packages,
    recommend_packages,
)
from recommender.serving.profile import PreferenceProfile, portrait
from recommender.serving.related import Related, related
from recommender.serving.reranking import rank
from recommender.serving.results import Entry, Picks
from recommender.serving.search import BEST, NearMisses, Results, browse, near_misses
from recommender.serving.slates import recommend
from recommender.signals import cleanup_due, collect_exports, export_requested, visitor_signing_in
from recommender.tracking.adjustments import undo_adjustment
from recommender.tracking.controls import forget_item, merge_into_account, start_new_trip
from recommender.tracking.events import record_event, undo_event, undo_on_item
from recommender.tracking.history import items_with
from recommender.tracking.packages import record_package_event
from recommender.tracking.page_events import record_from_page
from recommender.tracking.ratings import get_disliked_items, import_ratings, rating_of
from recommender.visitors.lifecycle import (
    create_visitor,
    erase_visitor,
    find_visitor,
    visitor_of_account,
)
from recommender.visitors.rate_limits import get_client_ip
from recommender.visitors.tokens import issue_token, revoke_token
from recommender.web.consent import (
    agree,
    consent_of,
    decline,
    merge_unless_declined,
    observed,
    visitor_of,
)
from recommender.web.links import go_back
from recommender.web.middleware import VisitorMiddleware, personal_page
from recommender.web.querysets import Pick, ranked
from recommender.web.stale_forms import VersionedForm
lazy from recommender.reporting.replay_command import ReplayCommand

POSITIVE_EVENT_TYPES = Event.POSITIVE_TYPES

__all__ = [
    "BEST",
    "EARTH_RADIUS_KM",
    "MAX_PACKAGE_COUNT",
    "MAX_PACKAGE_SLOTS",
    "MAX_SLOT_SEARCHES",
    "MAX_ZOOM",
    "POSITIVE_EVENT_TYPES",
    "Adjustment",
    "Catalogue",
    "Entry",
    "Facets",
    "FavouredArea",
    "FavouredRange",
    "Feature",
    "ItemIndex",
    "Items",
    "Kept",
    "Leaning",
    "Marker",
    "NearMisses",
    "Number",
    "Package",
    "PackageItem",
    "PackageReason",
    "Packages",
    "Pick",
    "Picks",
    "Place",
    "PreferenceProfile",
    "ProgressBar",
    "QuoteTable",
    "Quotes",
    "Refusal",
    "Related",
    "ReplayCommand",
    "Results",
    "Row",
    "Scorer",
    "Search",
    "Simulation",
    "Slot",
    "Tags",
    "Trait",
    "VersionedForm",
    "Visitor",
    "VisitorMiddleware",
    "agree",
    "browse",
    "cleanup_due",
    "collect_exports",
    "consent_of",
    "create_progress_bar",
    "create_visitor",
    "decline",
    "edition_of",
    "erase_visitor",
    "export_requested",
    "export_visitor",
    "find_visitor",
    "forget_item",
    "get_blocked_keys",
    "get_client_ip",
    "get_derived",
    "get_disliked_items",
    "get_item_names",
    "get_map_markers",
    "get_pipeline_health",
    "go_back",
    "import_ratings",
    "issue_token",
    "items_with",
    "merge_into_account",
    "merge_unless_declined",
    "near_misses",
    "observed",
    "one_moment",
    "open_read_only_snapshot",
    "personal_page",
    "portrait",
    "rank",
    "ranked",
    "rating_of",
    "recommend",
    "recommend_packages",
    "record_adjustment",
    "record_event",
    "record_from_page",
    "record_package_event",
    "register",
    "register_strategy",
    "related",
    "revoke_token",
    "score_across_scopes",
    "start_background_threads",
    "start_new_trip",
    "undo_adjustment",
    "undo_event",
    "undo_on_item",
    "visitor_of",
    "visitor_of_account",
    "visitor_signing_in",
    "warm_up",
]
