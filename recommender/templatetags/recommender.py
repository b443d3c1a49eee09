"""The `{% rank %}` and `{% consent_prompt %}` template tags."""

from traceback import walk_stack
from typing import Any

from django import template
from django.core.exceptions import ImproperlyConfigured
from django.core.paginator import Page
from django.db.models import Model
from django.http import HttpRequest
from django.templatetags.cache import CacheNode

from recommender.checks import require_page_integration
from recommender.conf import get_config
from recommender.web.consent import consent_of
from recommender.web.querysets import ranked

register = template.Library()


@register.simple_tag(takes_context=True)
def rank(context: template.Context, items: Any, **options: Any) -> list[Model]:
    """Call `ranked` from a template, as in `{% rank plants size=12 as best %}`."""
    _reject_fragment_caching()
    # A paginated ListView passes only the current page's slice under the list's names.
    page = context.get("page_obj")
    if isinstance(page, Page) and (
        items is page.object_list or items is context.get("object_list")
    ):
        items = page
    return ranked(_get_request(context), items, **options)


@register.inclusion_tag("recommender/prompt.html", takes_context=True)
def consent_prompt(context: template.Context) -> dict[str, Any]:
    """Render the consent form, unless the host has set its own `CONSENT` check."""
    _reject_fragment_caching()
    request = _get_request(context)
    if request is None or get_config().CONSENT:
        return {}
    require_page_integration()
    return {"consent": consent_of(request), "next": request.get_full_path()}


def _reject_fragment_caching() -> None:
    """Raise ImproperlyConfigured if the caller is rendered inside `{% cache %}`."""
    # Only the call stack reveals a {% cache %} in a parent template or around an {% include %}.
    if any(frame.f_code is CacheNode.render.__code__ for frame, _ in walk_stack(None)):
        raise ImproperlyConfigured(
            "Move {% rank %} and {% consent_prompt %} out of {% cache %}, "
            "which would show one visitor's page to others."
        )


def _get_request(context: template.Context) -> HttpRequest | None:
    """Return the request, or None if the template is rendered without one, as for an email."""
    request: HttpRequest | None = getattr(context, "request", None) or context.get("request")
    return request
