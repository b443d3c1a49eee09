"""The "Plan a trip" page, and its lock and swap buttons."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST
from rest_framework.exceptions import ValidationError

from hotels.catalogue import get_exchange_rates
from hotels.models import slugify_destination
from hotels.search.destinations import get_destination_index
from hotels.views.helpers import get_display_currency, site_page
from recommender.api.errors import get_errors
from recommender.host import Refusal, observed, record_package_event, visitor_of
from trips.catalogues import CATALOGUE_BY_KIND
from trips.itineraries import Itinerary
from trips.models import Activity, Transport
from trips.planner import Proposal, Proposals, propose_trips
from trips.plans import EXCLUSION_FIELDS, LOCK_FIELDS, Plan, parse_plan
from trips.saved import Owner
from trips.views import forms
from trips.views.route_map import project_route
from trips.views.trip import parse_source

MAX_SUGGESTED_DESTINATIONS = 300
MAX_SWAPS_IN_URL = 20
"""For each part. An older swap is dropped, so that the URL fits the server's request line."""


@site_page
def plan_trip(request: HttpRequest) -> HttpResponse:
    """Render the form and the saved trips, and the packages once the form is submitted."""
    data, context = forms.parse_form(request.GET), dict[str, Any]()
    if "currency" not in request.GET:
        data["currency"] = get_display_currency(request)
    if data["legs"] or "budget" in request.GET:
        try:
            plan = parse_plan(data)
            context = _build_results_context(plan, data, propose_trips(plan, observed(request)))
        except (Refusal, ValidationError) as exception:
            # The middleware retries the request of a visitor who has just been erased.
            if isinstance(exception, Refusal) and exception.status != 400:
                raise
            context = {"errors": list(map(forms.format_error, get_errors(exception)))}
    destinations = [summary.destination for summary in get_destination_index().summaries]
    currencies = {destination.currency for destination in destinations} | {data.get("currency")}
    context |= forms.build_form_context(data) | {
        "destination_names": [
            city.name if slugify_destination(city.name) == city.slug else city.slug
            for city in destinations[:MAX_SUGGESTED_DESTINATIONS]
        ],
        "currencies": sorted({*filter(None, currencies), *get_exchange_rates().list_currencies()}),
        "has_activities": Activity.objects.filter(retired=False).exists(),
        "has_transport": Transport.objects.filter(retired=False).exists(),
        "adjustments": list(_list_adjustments(data)),
        "saved_trips": [
            (trip, Itinerary.from_json(trip.itinerary))
            for trip in Owner.from_request(request).trips
        ],
        "next_url": request.get_full_path(),
    }
    return render(request, "trips/plan.html", context, status=400 if "errors" in context else 200)


def _build_results_context(
    plan: Plan, data: Mapping[str, Any], result: Proposals
) -> dict[str, Any]:
    def build_card(proposal: Proposal) -> dict[str, Any]:
        source = urlencode({"slate": result.slate_id or "", "position": proposal.position})
        token = proposal.trip.itinerary.to_token()
        return proposal._asdict() | {
            "route": project_route(proposal.trip),
            "url": f"{reverse('trips:package')}?token={token}&{source}",
            "action_url": f"{forms.build_plan_url(data, 'trips:adjust')}&{source}",
            "locked_slots": [
                part.slot
                for part in proposal.trip.itinerary.parts
                if plan.legs[part.leg].locked_keys[part.kind]
            ],
        }

    return {
        "plan": plan,
        "result": result,
        "cards": list(map(build_card, result.proposals)),
        "raised_budget_url": forms.build_plan_url({**data, "budget": result.min_total}),
    }


def _list_adjustments(data: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the label of each lock and each part's swaps, and the URL without it."""
    for index, leg in enumerate(data["legs"]):
        for kind, catalogue in CATALOGUE_BY_KIND.items():
            if key := leg.get(lock_field := LOCK_FIELDS[kind]):
                name = catalogue.describe([key]).get(key, {}).get("name")
                label = _("Unlock %s") % (name or _("stop %d") % (index + 1))
                changed = forms.replace_leg_fields(data, index, **{lock_field: None})
                yield label, forms.build_plan_url(changed)
        if leg.keys() & EXCLUSION_FIELDS.values():
            no_swaps = dict.fromkeys(EXCLUSION_FIELDS.values())
            changed = forms.replace_leg_fields(data, index, **no_swaps)
            yield _("Undo the swaps at stop %d") % (index + 1), forms.build_plan_url(changed)


@require_POST
def adjust_trip(request: HttpRequest) -> HttpResponse:
    """Lock, unlock or swap one part, record that, and redirect to the adjusted plan."""
    data = forms.parse_form(request.GET)
    try:
        action, leg_text, kind, key, slot_text = request.POST.get("do", "").split()
        leg_index, slot_index = int(leg_text), int(slot_text)
        lock_field, exclusion_field = LOCK_FIELDS[kind], EXCLUSION_FIELDS[kind]
        excluded_keys = [*data["legs"][leg_index].get(exclusion_field, []), key]
        changes_by_action: dict[str, dict[str, Any]] = {
            "lock": {lock_field: key},
            "unlock": {lock_field: None},
            "swap": {lock_field: None, exclusion_field: excluded_keys[-MAX_SWAPS_IN_URL:]},
        }
        changes = changes_by_action[action]
    except LookupError, ValueError:
        return HttpResponseBadRequest()
    if (
        action != "unlock"
        and (visitor := visitor_of(request))
        and (source := parse_source(request))
    ):
        # The slate may have expired, or be another visitor's.
        with suppress(Refusal):
            record_package_event(visitor, source.slate_id, action, source.position, slot_index)
    url = forms.build_plan_url(forms.replace_leg_fields(data, leg_index, **changes))
    return HttpResponseRedirect(f"{url}#packages")
