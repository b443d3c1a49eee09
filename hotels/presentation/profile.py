"""The text of a visitor's preference profile."""

from collections.abc import Sequence

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from hotels.catalogue import HOTELS
from hotels.models import Destination, Hotel
from hotels.presentation.formatting import format_money, format_number
from hotels.presentation.reasons import format_trait
from hotels.text import normalise_text
from recommender.host import Adjustment, PreferenceProfile, Trait, get_item_names


def get_currency(scope: str) -> str:
    """Return the currency of `scope`. A search without a scope requires a single currency."""
    destinations = Destination.objects.filter(
        **{"slug": scope} if scope else {"hotels__price__gt": 0}
    )
    return destinations.values_list("currency", flat=True).first() or ""


def format_traits(traits: Sequence[Trait], scope: str) -> list[str]:
    """Return, for each trait, the phrase that completes "You tend to open"."""
    return [_format_scoped_trait(trait, scope) for trait in traits]


def _format_scoped_trait(trait: Trait, scope: str) -> str:
    if trait.kind == "near":
        return _("hotels near %s a night") % format_money(float(trait.label), get_currency(scope))
    if trait.kind == "area":
        return _("hotels in %s") % _find_district_name(trait.label, scope)
    return format_trait(*trait)


def _find_district_name(locality: str, scope: str) -> str:
    """Return the district as it was imported, given its normalised name."""
    # A region's hotels belong to its cities.
    for hotels in Hotel.objects.filter(destination__slug=scope), Hotel.objects.all():
        for name in hotels.order_by().values_list("district", flat=True).distinct():
            if normalise_text(name) == locality:
                return name
    return locality.title()


def format_observations(profile: PreferenceProfile, currency: str) -> list[str]:
    """Return sentences that state the prices and distances of the opened hotels."""
    sentences = []
    for feature, count, *bounds in profile.get_observations():
        if feature == "price":
            values = [format_money(bound, currency) for bound in bounds]
            subset_sentence = _("%(count)d of the hotels that you opened cost %(range)s a night.")
            sentence = ngettext(
                "The hotel that you opened cost %(range)s a night.",
                "The %(count)d hotels that you opened cost %(range)s a night.",
                count,
            )
        elif feature == "distance_km":
            values = [format_number(bound) for bound in bounds]
            subset_sentence = ngettext(
                "%(count)d of the hotels that you opened is %(range)s km from the centre.",
                "%(count)d of the hotels that you opened are %(range)s km from the centre.",
                count,
            )
            sentence = ngettext(
                "The hotel that you opened is %(range)s km from the centre.",
                "The %(count)d hotels that you opened are %(range)s km from the centre.",
                count,
            )
        else:
            continue
        # `count` excludes the hotels of other scopes, and those with no value.
        if count < profile.opened:
            sentence = subset_sentence
        sentences.append(sentence % {"count": count, "range": format_range(*values)})
    return sentences


def format_range(low: str, high: str) -> str:
    return low if low == high else _("%(low)s to %(high)s") % {"low": low, "high": high}


def format_adjustment(adjustment: Adjustment) -> str:
    """Return the sentence that tells the visitor what `adjustment` does."""
    if adjustment.leaning:
        phrase = _format_scoped_trait(Trait.from_code(adjustment.leaning), adjustment.scope)
        if adjustment.action == Adjustment.Action.CONFIRM:
            return _("You confirmed that you like %s.") % phrase
        return _("You removed the liking for %s.") % phrase
    names = get_item_names(HOTELS.name, [adjustment.item])
    sentence = {
        "lower:price:": _("You asked for cheaper than %s."),
        "lower:distance_km:": _("You asked for more central than %s."),
        "similar::": _("You asked for more like %s."),
    }.get(adjustment.code, _("You asked for a change from %s."))
    return sentence % names.get(adjustment.item, _("a hotel that is no longer listed"))
