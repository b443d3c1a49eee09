"""The choice of a display currency."""

from contextlib import suppress
from datetime import timedelta
from urllib.parse import unquote, urlsplit

from babel.numbers import is_currency
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.urls import Resolver404, resolve
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from hotels.catalogue import get_exchange_rates, get_scope_currencies
from hotels.search.query import PRICE_PARAMETERS
from hotels.views.helpers import CURRENCY_COOKIE
from recommender.host import go_back

COOKIE_MAX_AGE = timedelta(days=365)


@require_POST
def set_currency(request: HttpRequest) -> HttpResponse:
    """Store the display currency, and return to the page with any price limits converted."""
    currency, response = request.POST.get("currency", ""), go_back(request)
    if currency and not is_currency(currency):
        messages.error(request, _("“%s” is not a currency code, such as EUR.") % currency[:20])
        return response
    url = urlsplit(response["Location"])
    params = QueryDict(url.query, mutable=True)
    source = params.get("currency", "").upper() or request.COOKIES.get(CURRENCY_COOKIE, "")
    params.pop("currency", None)
    with suppress(Resolver404):
        slug = resolve(unquote(url.path)).kwargs.get("slug")
        if slug and (scope_currency := get_scope_currencies().get(slug)):
            _convert_limits(params, source, currency, scope_currency)
    response["Location"] = url._replace(query=params.urlencode()).geturl()
    if currency:
        response.set_cookie(
            CURRENCY_COOKIE,
            currency,
            COOKIE_MAX_AGE,
            secure=request.is_secure(),
            httponly=True,
            samesite="Lax",
        )
    else:
        response.delete_cookie(CURRENCY_COOKIE)
    return response


def _convert_limits(params: QueryDict, source: str, target: str, scope_currency: str) -> None:
    """Convert the price limits in `params`. A currency without a rate means `scope_currency`."""
    rates = get_exchange_rates()
    source_factor, target_factor = (
        rates.get_factor(code, scope_currency) for code in (source, target)
    )
    for name in PRICE_PARAMETERS:
        with suppress(ValueError):
            limit = float(params.get(name, "")) * (source_factor or 1) / (target_factor or 1)
            params[name] = f"{round(limit, 2):.14g}"
            if target_factor:
                params["currency"] = target
