"""The admin pages of landmarks and aliases."""

from typing import TYPE_CHECKING, Any

from django.contrib import admin

from hotels.models import Alias, Landmark
from hotels.text import normalise_text
from recommender.host import VersionedForm

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin


@admin.register(Landmark)
class LandmarkAdmin(ModelAdmin):
    form = VersionedForm
    list_display = ["name", "destination", "latitude", "longitude", "aliases"]
    search_fields = [
        f"{name}__folded_contains" for name in ("name", "aliases", "destination__name")
    ]
    autocomplete_fields = ["destination"]
    ordering = ["name"]


class AliasForm(VersionedForm):
    """Rejects a district that no hotel is in, whose alias would never be suggested."""

    def clean(self) -> None:
        super().clean()
        destination, district = map(self.cleaned_data.get, ["destination", "district"])
        if destination and district:
            districts = destination.hotels.values_list("district", flat=True).distinct()
            if normalise_text(district) not in map(normalise_text, districts):
                self.add_error("district", f"No hotel in {destination} is in this district.")


@admin.register(Alias)
class AliasAdmin(ModelAdmin):
    form = AliasForm
    list_display = ["name", "destination", "district"]
    search_fields = [
        f"{name}__folded_contains" for name in ("name", "district", "destination__name")
    ]
    autocomplete_fields = ["destination"]
    ordering = ["name"]
