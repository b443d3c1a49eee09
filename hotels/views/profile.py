"""A visitor's preference profile, its controls, and the page that explains ranking."""

from collections import defaultdict
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from hotels.catalogue import HOTELS
from hotels.presentation.profile import (
    format_adjustment,
    format_observations,
    format_traits,
    get_currency,
)
from hotels.presentation.profile_charts import build_area_chart, build_price_chart
from hotels.search.query import parse_query
from hotels.views.cards import Card, CardBuilder
from hotels.views.helpers import (
    get_map_context,
    get_safe_host,
    parse_slate_id,
    render_with_images,
    site_page,
)
from recommender.host import (
    POSITIVE_EVENT_TYPES,
    Leaning,
    PreferenceProfile,
    Refusal,
    Visitor,
    forget_item,
    get_disliked_items,
    go_back,
    items_with,
    portrait,
    record_adjustment,
    start_new_trip,
    undo_adjustment,
    visitor_of,
)

MAX_LISTED_HOTELS = 200
REQUESTS = {
    "cheaper": ("lower", "price"),
    "central": ("lower", "distance_km"),
    "similar": ("similar", ""),
}
"""The action and the feature of each button of a pick."""


@site_page
def show_profile(request: HttpRequest) -> HttpResponse:
    builder = CardBuilder(request, parse_query({}))
    context = builder.get_context() | {"map": None}
    if visitor := builder.visitor:
        context["hotel_groups"] = _build_hotel_groups(builder, visitor)
        if profile := portrait(HOTELS, visitor):
            context |= _build_profile_context(profile)
            context["map"] = get_map_context(request) if "area_chart" in context else None
            context["tile_host"] = get_safe_host(settings.MAP_TILES.replace("{s}.", ""))
    return render_with_images(request, "hotels/taste.html", context)


def _build_hotel_groups(builder: CardBuilder, visitor: Visitor) -> dict[str, list[Card]]:
    """Return the cards of the liked, disliked and hidden hotels. Each is in one group."""
    group_by_key = dict.fromkeys(items_with(HOTELS, visitor, *POSITIVE_EVENT_TYPES), "liked")
    group_by_key |= dict.fromkeys(get_disliked_items(HOTELS, visitor), "disliked")
    group_by_key |= dict.fromkeys(builder.dismissed_keys, "hidden")
    groups = defaultdict(list)
    for key, group in group_by_key.items():
        groups[group].append(key)
    return {
        group: builder.build_from_ids(keys[:MAX_LISTED_HOTELS], group)
        for group, keys in groups.items()
    }


def _build_profile_context(profile: PreferenceProfile) -> dict[str, Any]:
    currency = get_currency(profile.scope)
    labels = format_traits([preference.trait for preference in profile.leanings], profile.scope)
    context = {
        "profile": profile,
        "observations": format_observations(profile, currency),
        "preferences": list(map(_build_statement, profile.leanings, labels, strict=True)),
        "adjustments": [(entry.pk, format_adjustment(entry)) for entry in profile.adjustments],
    }
    ranges, areas = profile.compute_ranges()
    for favoured in ranges:
        if favoured.feature == "price":
            prices = profile.get_opened_values("price")
            context["price_chart"] = build_price_chart(favoured, prices, currency)
    if areas:
        context["area_chart"] = build_area_chart(areas[0], profile)
    return context


def _build_statement(preference: Leaning, label: str) -> dict[str, Any]:
    is_confident = preference.probability >= 0.95 and preference.match_count >= 6
    return {
        "preference": preference,
        "label": label,
        "confidence": _("Very sure") if is_confident else _("Fairly sure"),
        "clicked_percent": round(100 * preference.match_count / max(preference.clicked_count, 1)),
        "baseline_percent": round(100 * float(preference.item_mask.mean())),
    }


@require_POST
def adjust_preference(request: HttpRequest) -> HttpResponse:
    """Confirm or remove a statement of the profile."""
    action, leaning = request.POST.get("do", ""), request.POST.get("leaning", "")
    _record_adjustment(request, action, leaning=leaning)
    return redirect("hotels:taste")


@require_POST
def request_picks(request: HttpRequest, pk: int) -> HttpResponse:
    """Ask for picks that are cheaper than, more central than or similar to one hotel."""
    if (command := request.POST.get("do", "")) not in REQUESTS:
        return HttpResponseBadRequest()
    action, feature = REQUESTS[command]
    slate_id = parse_slate_id(request.GET)
    _record_adjustment(request, action, item=str(pk), feature=feature, slate_id=slate_id)
    return go_back(request)


def _record_adjustment(request: HttpRequest, action: str, **arguments: Any) -> None:
    """Record an adjustment, and add a message with its undo button or its error."""
    if visitor := visitor_of(request):
        try:
            adjustment = record_adjustment(HOTELS, visitor, action, **arguments)[0]
        except Refusal as refusal:
            messages.error(request, str(refusal))
        else:
            undo_url = reverse("hotels:undo_adjustment", args=[adjustment.pk])
            messages.success(request, format_adjustment(adjustment), extra_tags=undo_url)


@require_POST
def revert_adjustment(request: HttpRequest, pk: UUID) -> HttpResponse:
    if visitor := visitor_of(request):
        with suppress(Refusal):
            undo_adjustment(visitor, pk)
    return go_back(request)


@require_POST
def forget_hotel(request: HttpRequest, pk: int) -> HttpResponse:
    if visitor := visitor_of(request):
        with suppress(Refusal):
            forget_item(HOTELS, visitor, str(pk))
        messages.success(request, _("That click no longer counts."))
    return redirect("hotels:taste")


@require_POST
def start_trip(request: HttpRequest) -> HttpResponse:
    if visitor := visitor_of(request):
        with suppress(Refusal):
            start_new_trip(HOTELS, visitor)
        messages.success(request, _("A new trip has started."))
    return redirect("hotels:taste")


@site_page
def explain_ranking(request: HttpRequest) -> HttpResponse:
    return render(request, "hotels/ranking.html")
