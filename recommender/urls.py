"""The URLconf that a host includes: click tracking, consent, and the enabled REST endpoints."""

from collections.abc import Callable

from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import HttpResponse
from django.urls import URLPattern, URLResolver, include, path

from recommender.api.urls import api_urls
from recommender.catalogues.registry import CATALOGUES
from recommender.web import views


def _exempt_view(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Exempt `view` from ATOMIC_REQUESTS and LoginRequiredMiddleware."""
    return transaction.non_atomic_requests(login_not_required(view))


app_name = "recommender"
urlpatterns: list[URLPattern | URLResolver] = [
    path("click/", _exempt_view(views.track_click), name="click"),
    path("agree/", _exempt_view(views.set_consent), {"agreed": True}, name="agree"),
    path("decline/", _exempt_view(views.set_consent), {"agreed": False}, name="decline"),
    *(
        path(f"api/{name}/", include(api_urls(catalogue)))
        for name, catalogue in CATALOGUES.items()
        if catalogue.api
    ),
]
