"""URL patterns of the generic endpoints."""

from django.db import transaction
from django.urls import URLPattern, path, register_converter
from django.urls.converters import UUIDConverter

from recommender.api.hooks import Hooks
from recommender.api.server.urls import SERVER_ROUTES
from recommender.api.views import events, profile, slates, visitors
from recommender.api.views.base import CatalogueView
from recommender.catalogues.base import Catalogue


class CaseInsensitiveUUIDConverter(UUIDConverter):
    """Also accepts upper case, in which iOS formats UUIDs."""

    regex = UUIDConverter.regex.replace("a-f", "a-fA-F")


register_converter(CaseInsensitiveUUIDConverter, "any_case_uuid")

ROUTES: dict[str, type[CatalogueView]] = {
    "visitors/": visitors.VisitorsView,
    "slates/": slates.SlatesView,
    "rankings/": slates.RankingsView,
    "events/": events.EventsView,
    "events/batch/": events.BatchView,
    "events/<any_case_uuid:id>/": events.EventView,
    "me/": visitors.ErasureView,
    "me/export/": visitors.ExportView,
    "me/taste/": profile.PreferenceProfileView,
    "me/taste/ranges/": profile.FavouredRangesView,
    "me/taste/adjustments/": profile.AdjustmentsView,
    "me/taste/adjustments/<any_case_uuid:id>/": profile.AdjustmentView,
    "me/taste/forget/": visitors.ForgetItemView,
    "me/taste/new-trip/": visitors.NewSessionView,
    "staff/bookings/<any_case_uuid:reference>/": events.BookingView,
    **{f"server/{route}": view for route, view in SERVER_ROUTES.items()},
}


def api_urls(catalogue: Catalogue, hooks: Hooks | None = None) -> list[URLPattern]:
    """Return the URL patterns for `catalogue`. All catalogues share visitors and tokens."""
    view_arguments = {"catalogue": catalogue, "hooks": hooks or Hooks()}
    # The services open their own short transactions, and compute outside them.
    return [
        path(route, transaction.non_atomic_requests(view.as_view(**view_arguments)))
        for route, view in ROUTES.items()
    ]
