"""The text that travellers read for reason codes, preferences and near misses."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.utils.text import get_text_list
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from hotels.catalogue import get_attributes
from hotels.presentation.formatting import format_money, format_number
from hotels.search.query import HotelQuery
from recommender.host import Search

TRAIT_LABELS = {
    "low:price": gettext_lazy("cheaper hotels"),
    "high:price": gettext_lazy("upmarket hotels"),
    "low:stars": gettext_lazy("simpler hotels"),
    "high:stars": gettext_lazy("hotels with more stars"),
    "low:distance_km": gettext_lazy("central hotels"),
    "high:distance_km": gettext_lazy("hotels away from the centre"),
    "low:rating": gettext_lazy("modestly rated hotels"),
    "high:rating": gettext_lazy("highly rated hotels"),
    "low:amenity_count": gettext_lazy("no-frills hotels"),
    "high:amenity_count": gettext_lazy("well-equipped hotels"),
}
AMENITY_LABELS = {
    "pool": gettext_lazy("a pool"),
    "spa": gettext_lazy("a spa"),
    "gym": gettext_lazy("a gym"),
    "bar": gettext_lazy("a bar"),
    "lift": gettext_lazy("a lift"),
    "kitchen": gettext_lazy("a kitchen"),
    "restaurant": gettext_lazy("a restaurant"),
}
REASON_SENTENCES = {
    "near:price": gettext_lazy("Near your usual price"),
    "area:locality": gettext_lazy("In the area that you tend to open"),
    "confirmed:": gettext_lazy("Fits a liking that you confirmed"),
    "lower:price": gettext_lazy("Cheaper, as you asked"),
    "lower:distance_km": gettext_lazy("More central, as you asked"),
    "similar:": gettext_lazy("Like the one you asked about"),
    "merit:price": gettext_lazy("Cheaper than most here"),
    "merit:stars": gettext_lazy("More stars than most here"),
    "merit:distance_km": gettext_lazy("More central than most here"),
    "merit:rating": gettext_lazy("Better rated than most here"),
    "merit:amenity_count": gettext_lazy("Better equipped than most here"),
    "opened:": gettext_lazy("You opened this one"),
    "matches:": gettext_lazy("Fits your search"),
    "together:": gettext_lazy("Opened by the same guests"),
}
SIMILARITY_LABELS = {
    "price": gettext_lazy("price"),
    "place": gettext_lazy("area"),
    "stars": gettext_lazy("stars"),
    "amenities": gettext_lazy("amenities"),
    "rating": gettext_lazy("rating"),
}


def format_stars(count: float) -> str:
    """Return "N stars". Plural rules take integers, so a fractional count uses the form for 2."""
    return ngettext("%s star", "%s stars", 2 if count % 1 else int(count)) % format_number(count)


def format_near_name(query: HotelQuery) -> str:
    """Return the label of the point `near`."""
    return query.near_name or _("the chosen point")


def format_reason(codes: Sequence[str]) -> str:
    """Return the sentence for an item's reason `codes`, or "" if there is none."""
    if not codes:
        return ""
    kind, feature, label = codes[0].split(":", 2)
    if kind == "alike":
        labels = [
            str(text) for name, text in SIMILARITY_LABELS.items() if f"alike:{name}:" in codes
        ]
        return _("Similar in %s") % get_text_list([*labels[:3]], _("and")) if labels else ""
    if kind == "liked":
        return _("Because you liked %s") % label
    if sentence := REASON_SENTENCES.get(f"{kind}:{feature}"):
        return str(sentence)
    if kind in ("lower", "higher"):
        return _("As you asked")
    if kind == "merit":
        return _("Better than most here: %s") % _get_attribute_title(feature)
    return _("You tend to open %s") % format_trait(kind, feature, label)


def _get_attribute_title(feature: str) -> str:
    return next((item.title for item in get_attributes() if item.feature_name == feature), feature)


def format_trait(kind: str, feature: str, label: str) -> str:
    """Return the phrase for a "low", "high" or "tag" trait."""
    if feature == "property_type":
        return _("places of the type %s") % label
    if feature.startswith(("number_", "label_")):
        title = _get_attribute_title(feature)
        values = {"tag": label, "low": _("low"), "high": _("high")}
        return _("hotels with %s") % (f"{title}: {values[kind]}" if kind in values else title)
    if kind == "tag":
        return _("hotels with %s") % AMENITY_LABELS.get(label, label)
    return str(TRAIT_LABELS[f"{kind}:{feature}"])


def format_near_miss(
    hotel: Mapping[str, Any], search: Search, best_match: Mapping[str, Any] | None
) -> str:
    """Return the margin by which `hotel` fails `search`, and its advantages over `best_match`."""
    currency = hotel["currency"]

    def subtract(feature: str, other: Mapping[str, Any] | None) -> float:
        value, other_value = hotel[feature], (other or {}).get(feature)
        return 0 if value is None or other_value is None else round(value - other_value, 6)

    if (difference := subtract("price", search.at_most)) > 0:
        shortfall = _("%s over your limit") % format_money(difference, currency)
    elif (difference := subtract("distance_km", search.at_most)) > 0:
        shortfall = _("%s km beyond your limit") % format_number(max(difference, 0.01), "0.##")
    elif (difference := -subtract("rating", search.at_least)) > 0:
        shortfall = _("Rated %s below your minimum") % format_number(difference, "0.##")
    elif subtract("stars", search.at_least) < 0:
        shortfall = _("Only %s") % format_stars(hotel["stars"])
    else:
        shortfall = _("Just outside your filters")

    advantages = []
    if (difference := -subtract("distance_km", best_match)) >= 0.2:
        advantages.append(_("%s km closer") % format_number(difference))
    if (difference := -subtract("price", best_match)) >= 1:
        advantages.append(_("%s cheaper") % format_money(difference, currency))
    if (difference := subtract("rating", best_match)) >= 0.2:
        advantages.append(_("rated %s higher") % format_number(difference))
    if (difference := subtract("stars", best_match)) >= 1:
        advantages.append(_("%s more") % format_stars(difference))
    return ", ".join([shortfall, *advantages[:2]])
