"""The site's template filters and tags."""

from typing import Any

from django import template
from django.http import HttpRequest
from django.template.loader import get_template
from django.utils.safestring import SafeString

from hotels.presentation import formatting
from hotels.search.destinations import get_destination_index
from hotels.search.query import get_earliest_check_in
from hotels.shortlists import count_listed_hotels
from users.shortlists import get_hotel_ids

register = template.Library()
register.filter("money", formatting.format_money)
register.filter("number", formatting.format_number)
register.filter("day", formatting.format_day)
register.simple_tag(get_earliest_check_in, name="get_earliest_check_in")


@register.filter("shortlisted")
def count_shortlisted_hotels(request: HttpRequest, name: str) -> int:
    return count_listed_hotels(get_hotel_ids(request, name))


@register.simple_tag
def has_generated_hotels() -> bool:
    return get_destination_index().has_generated_hotels


@register.simple_tag(name="macro")
def render_macro(name: str, *arguments: Any) -> SafeString:
    """Return the HTML of the macro `name` in `macros.jinja`, which escapes its arguments."""
    macros: Any = get_template("hotels/macros.jinja", using="jinja2")
    return SafeString(getattr(macros.template.module, name)(*arguments))
