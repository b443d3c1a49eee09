"""Translation of conditions on the operator's attributes into a search's filters."""

from collections.abc import Iterable
from dataclasses import replace

from django.utils.translation import gettext as _
from rest_framework.exceptions import ValidationError

from hotels.models import Attribute
from hotels.search.query import AttributeFilter
from recommender.host import Search

MAX_ATTRIBUTE_BOUND = 10**15


def apply_attribute_filters(
    search: Search, conditions: Iterable[AttributeFilter], attributes: Iterable[Attribute]
) -> Search:
    """Return `search` with `conditions`. Raise `ValidationError` if one fits no attribute."""
    attributes_by_key = {item.key: item for item in attributes if not item.retired}
    at_least, at_most, tags = dict(search.at_least), dict(search.at_most), dict(search.tags)
    for key, operator, value in conditions:
        if not (attribute := attributes_by_key.get(key)):
            raise ValidationError({"attributes": _("There is no attribute “%s”.") % key}, "unknown")
        name = attribute.feature_name
        if attribute.kind == Attribute.Kind.LABEL:
            if operator != "=":
                raise ValidationError({"attributes": _("“%s” is a label, not a number.") % key})
            tags[name] = [*tags.get(name, ()), value]
            continue
        bound = _parse_bound(key, value)
        if operator != "<=":
            at_least[name] = max(bound, at_least.get(name, bound))
        if operator != ">=":
            at_most[name] = min(bound, at_most.get(name, bound))
    return replace(search, at_least=at_least, at_most=at_most, tags=tags)


def _parse_bound(key: str, text: str) -> float:
    try:
        if abs(bound := float(text)) <= MAX_ATTRIBUTE_BOUND:
            return bound
    except ValueError:
        pass
    raise ValidationError({"attributes": _("“%s” needs a number.") % key})
