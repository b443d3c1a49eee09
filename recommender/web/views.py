"""Views for click tracking and for the consent form."""

from uuid import UUID

from django.core.exceptions import PermissionDenied
from django.core.signing import BadSignature
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST, require_safe

from recommender import failures
from recommender.catalogues.registry import CATALOGUES
from recommender.conf import get_config
from recommender.models import Event
from recommender.tracking.page_events import record_from_page
from recommender.web import consent
from recommender.web.links import Link, go_back, is_local_url
from recommender.web.middleware import render_error


@require_safe
@never_cache
def track_click(request: HttpRequest) -> HttpResponse:
    """Record a click and redirect to the item's page.

    That page keeps its canonical URL, so it can be cached and a reload records no click.
    """
    try:
        link = Link.from_token(request.GET.get("link", ""))
    except BadSignature:
        raise Http404("This link is damaged.") from None
    slate_id, visitor = UUID(link.slate), consent.visitor_of(request)
    owns_slate = visitor is not None and visitor.slates.filter(pk=slate_id).exists()
    if visitor and owns_slate and link.catalogue in CATALOGUES and consent.observed(request):
        try:
            record_from_page(
                CATALOGUES[link.catalogue], visitor, Event.Type.CLICK, link.key, slate_id
            )
        except Exception as error:
            failures.record_failure("Recording a click", error)
    if owns_slate or is_local_url(link.target_url):
        return HttpResponseRedirect(link.target_url)
    # Otherwise anyone who can set an item's URL could use its link as an open redirect.
    return render(request, "recommender/leaving.html", {"address": link.target_url})


@require_POST
@csrf_exempt
def set_consent(request: HttpRequest, agreed: bool) -> HttpResponse:
    """Grant or withdraw consent. Erasing a history requires the field `confirm`.

    A CSRF token would need a cookie before consent, so the request's origin is checked instead.
    """
    if not _is_same_origin(request):
        raise PermissionDenied("Consent can only be submitted from this site's own pages.")
    back_url = go_back(request).url
    if not agreed:
        if consent.visitor_of(request) and "confirm" not in request.POST:
            return render(request, "recommender/confirm_erasure.html", {"back_url": back_url})
        consent.decline(request)
    elif not consent.agree(request) and not get_config().CONSENT:
        message = _("Too many people at your address have just agreed. Try again in a minute.")
        response = render_error(message, back_url, 429)
        response["Retry-After"] = "60"
        return response
    return go_back(request)


def _is_same_origin(request: HttpRequest) -> bool:
    if fetch_site := request.headers.get("Sec-Fetch-Site"):
        return fetch_site == "same-origin"
    # Over plain HTTP a browser sends only Origin. A client that sends neither is no browser.
    origin = request.headers.get("Origin")
    return origin is None or origin.partition("://")[2] == request.get_host()
