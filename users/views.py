"""Pages for consent, data export and account deletion."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from allauth.account.decorators import reauthentication_required
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect, JsonResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from recommender import host
from recommender.host import export_visitor, go_back
from users import accounts, recovery, shortlist_trips, shortlists
from users.models import User

CATALOGUE_NAME = "hotels"
"""That of `hotels.catalogue.HOTELS`, which this lower layer cannot import."""
type View = Callable[[HttpRequest], HttpResponse]


def redirect_get_to_privacy_page(view: View) -> View:
    """Run `view` only for POST. A browser can reopen a confirmation page's URL with GET."""

    @wraps(view)
    def dispatch(request: HttpRequest) -> HttpResponse:
        return view(request) if request.method == "POST" else redirect("users:privacy")

    return dispatch


@redirect_get_to_privacy_page
def grant_consent(request: HttpRequest) -> HttpResponse:
    """Create a visitor, or respond with 429 if the client IP has created too many."""
    return go_back(request) if host.agree(request) else render(request, "429.html", status=429)


@never_cache
@redirect_get_to_privacy_page
def withdraw_consent(request: HttpRequest) -> HttpResponse:
    """Record the refusal. If there is a history, ask for confirmation and then erase it."""
    if response := _ask_to_confirm_erasure(request, is_withdrawal=True):
        return response
    if host.decline(request):
        messages.success(request, _("Personalisation is off, and your history is erased."))
    return go_back(request)


@never_cache
@redirect_get_to_privacy_page
def reset_history(request: HttpRequest) -> HttpResponse:
    """Replace the visitor with a new, unlinked one. Consent remains granted."""
    if response := _ask_to_confirm_erasure(request, is_withdrawal=False):
        return response
    if host.visitor_of(request):
        host.decline(request)
        host.agree(request)
        messages.success(request, _("Everything that we had learned is erased."))
    return go_back(request)


def _ask_to_confirm_erasure(request: HttpRequest, is_withdrawal: bool) -> HttpResponse | None:
    """Return the confirmation page if there is a history and the field `confirm` is absent."""
    if "confirm" in request.POST or not host.visitor_of(request):
        return None
    context = {"is_withdrawal": is_withdrawal, "back_url": go_back(request).url}
    return render(request, "users/confirm_erasure.html", context)


def show_forbidden_page(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Return a 403 page that offers another sign-in. This is Django's `handler403`."""
    return render(request, "users/forbidden.html", status=403)


def show_csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Return a 403 page that links to the rejected form. This is `CSRF_FAILURE_VIEW`."""
    back_url = request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(back_url, request.get_host()):
        back_url = go_back(request).url
    return render(request, "403_csrf.html", {"back_url": back_url}, status=403)


@require_safe
@never_cache
def show_privacy_page(request: HttpRequest) -> HttpResponse:
    context: dict[str, Any] = {"idle_days": settings.RECOMMENDER["IDLE_VISITOR_DAYS"]}
    if isinstance(request.user, User):
        context |= recovery.get_email_status(request.user)
    return render(request, "users/privacy.html", context | {"visitor": host.visitor_of(request)})


@require_safe
@never_cache
def download_data(request: HttpRequest) -> HttpResponse:
    """Return the account, history and shortlists as a JSON attachment, or 404 if none exists."""
    data: dict[str, Any] = {}
    if isinstance(user := request.user, User):
        data |= accounts.export_account(user)
    if visitor := host.visitor_of(request):
        data |= export_visitor(visitor)
    for name in shortlists.MAX_SIZES:
        if hotel_ids := shortlists.get_hotel_ids(request, name):
            data[name] = hotel_ids
        if trips := shortlist_trips.get_trips(request, name):
            data[shortlists.TRIP_COOKIES[name]] = trips
    hotel_keys = {str(pk) for name in shortlists.MAX_SIZES for pk in data.get(name, ())}
    if hotel_keys:
        data["hotel_names"] = host.get_item_names(CATALOGUE_NAME, hotel_keys)
    data |= host.collect_exports(request)
    if not data:
        raise Http404
    headers = {"Content-Disposition": 'attachment; filename="innkling-history.json"'}
    return JsonResponse(
        data, headers=headers, json_dumps_params={"indent": 2, "ensure_ascii": False}
    )


@never_cache
@login_required
@reauthentication_required  # type: ignore[untyped-decorator]
def delete_account(request: HttpRequest) -> HttpResponse:
    """Ask for confirmation on GET, and delete the signed-in account on POST."""
    user = request.user
    if not isinstance(user, User) or user.is_staff:
        # It would cascade to the user's admin log entries, and could remove the last superuser.
        raise PermissionDenied
    if request.method != "POST":
        return render(request, "users/delete.html")
    with transaction.atomic():
        if host.visitor_of(request):
            host.decline(request)
        logout(request)
        accounts.delete_account(user)
    messages.success(request, _("Your account and its history are deleted."))
    return HttpResponseRedirect("/")
