"""The admin pages of hotels and destinations."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.db.models import F, Func, OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path, re_path, reverse
from django.utils.html import format_html

from hotels.admin_forms import DestinationForm, HotelForm
from hotels.admin_offers import (
    build_attribute_field,
    render_rates_page,
    warn_about_overriding_rates,
)
from hotels.catalogue import HOTEL_ID_PATTERN, HOTELS
from hotels.changes import track_changes
from hotels.importing.distances import refresh_distances
from hotels.importing.history.recorder import ChangeRecorder
from hotels.importing.storage.rooms import delete_room_types
from hotels.importing.storage.transactions import import_transaction
from hotels.importing.uploads.views import IMPORT_PERMISSIONS, render_upload_page
from hotels.models import Attribute, BulkChange, Destination, Hotel, RoomType

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin

MAX_FILTER_CHOICES = 50


@admin.register(Destination)
class DestinationAdmin(ModelAdmin):
    """Edits destinations. A region's currency propagates to its cities that have none."""

    form = DestinationForm
    list_display = [
        *("name", "country", "slug", "region", "currency"),
        *("render_hotel_count", "latitude", "longitude"),
    ]
    list_filter = ["currency", "country"]
    list_select_related = ["region"]
    search_fields = [f"{name}__folded_contains" for name in ("name", "slug", "region__name")]
    autocomplete_fields = ["region"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        """Fix a stored slug, because URLs, rules, slates and posteriors refer to it."""
        return ["slug"] if obj else []

    def get_prepopulated_fields(self, request: HttpRequest, obj: Any = None) -> dict[str, Any]:
        return {} if obj else {"slug": ["name"]}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Destination]:
        """Annotate `hotel_count` by subquery. A join would scan all hotels in every count query."""
        hotels = Hotel.objects.filter(destination=OuterRef("pk"))
        count = Subquery(hotels.values(count=Func(F("destination"), function="COUNT")))
        return Destination.objects.annotate(hotel_count=count).order_by("name")

    @admin.display(description="hotels", ordering="hotel_count")
    def render_hotel_count(self, destination: Any) -> str:
        query = {"destination__id__exact": destination.pk}
        url = reverse("admin:hotels_hotel_changelist", query=query)
        return format_html('<a href="{}">{}</a>', url, f"{destination.hotel_count:,}")

    def save_model(self, request: HttpRequest, obj: Destination, form: Any, change: bool) -> None:
        with track_changes() as changes:
            obj.save()
            changes.watch_destinations(obj.destinations.all())
            obj.destinations.filter(currency="").update(currency=obj.currency)
            refresh_distances({obj.pk})


class StarsFilter(admin.AllValuesFieldListFilter):
    """Offers fixed half-star values, because querying the distinct ones would scan all hotels."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.lookup_choices: Any = [*(halves / 2 for halves in range(11)), None]


class DestinationFilter(admin.RelatedFieldListFilter):
    """Offers only the selected one of many destinations. The destination list links to each."""

    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[Any]:
        destinations = list(Destination.objects.all()[: MAX_FILTER_CHOICES + 1])
        if len(destinations) > MAX_FILTER_CHOICES:
            selected_ids = filter(HOTEL_ID_PATTERN.fullmatch, self.lookup_val or ())
            destinations = list(Destination.objects.filter(pk__in=selected_ids))
        return [(destination.pk, str(destination)) for destination in destinations]

    def has_output(self) -> bool:
        """Show the filter whenever it is set, because Django does not apply a hidden filter."""
        return bool(self.lookup_val) or super().has_output()


@admin.register(Hotel)
class HotelAdmin(ModelAdmin):
    """Edits, imports, retires and restores hotels."""

    form = HotelForm
    list_display = [
        *(
            "name",
            "destination",
            "destination__country",
            "district",
            "price",
            "destination__currency",
        ),
        *("stars", "rating", "distance_km", "retired"),
    ]
    list_filter = [
        "retired",
        ("stars", StarsFilter),
        "generated",
        ("destination", DestinationFilter),
    ]
    show_full_result_count = False
    list_select_related = ["destination"]
    search_fields = [
        f"{name}__folded_contains"
        for name in ("name", "external_id", "district", "destination__name")
    ]
    autocomplete_fields = ["destination"]
    actions = ["retire", "restore"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        """Include the price and the capacity if room types set them."""
        has_rooms = obj and obj.room_types.filter(retired=False).exists()
        derived_fields = ["price", "max_guests"] if has_rooms else []
        return [*derived_fields, "render_rates_link", "distance_derived", "generated"]

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any
    ) -> Any:
        """Add a field for each attribute."""
        fields = {}
        for attribute in Attribute.objects.filter(retired=False):
            if not obj or self.has_change_permission(request, obj):
                field = fields[attribute.feature_name] = build_attribute_field(attribute)
                field.initial = ((obj and obj.attributes) or {}).get(attribute.key)
        form = type(HotelForm.__name__, (HotelForm,), fields)
        return super().get_form(request, obj, change, **options | {"form": form})

    @admin.display(description="rooms and rates")
    def render_rates_link(self, hotel: Hotel) -> str:
        if not hotel.pk:
            return "Save the hotel first."
        url = reverse("admin:hotels_hotel_rates", args=[hotel.pk])
        return format_html('<a href="{}">See and edit room types and nightly rates</a>', url)

    def rates_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        context = self.admin_site.each_context(request) | {"opts": self.opts}
        return render_rates_page(request, get_object_or_404(Hotel, pk=pk), context)

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        can_add_rule = request.user.has_perm("recommender.add_rule")
        return [*self.list_display, *(["render_rule_link"] if can_add_rule else [])]

    @admin.display(description="steer")
    def render_rule_link(self, hotel: Hotel) -> str:
        query = {"catalogue": HOTELS.name, "item": hotel.pk}
        url = reverse("admin:recommender_rule_add", query=query)
        return "" if hotel.retired else format_html('<a href="{}">Boost, pin or block</a>', url)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.import_view)
        rates_view = self.admin_site.admin_view(self.rates_view)
        return [
            path("import/", view, name="hotels_hotel_import"),
            re_path(r"^import/(?P<job_id>[0-9a-z-]{1,100})/\Z", view, name="hotels_hotel_import"),
            path("<int:pk>/rates/", rates_view, name="hotels_hotel_rates"),
            *super().get_urls(),
        ]

    def import_view(self, request: HttpRequest, job_id: str = "") -> HttpResponse:
        return render_upload_page(
            request, job_id, self.admin_site.each_context(request) | {"opts": self.opts}
        )

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(
            request, {"can_import": request.user.has_perms(IMPORT_PERMISSIONS)}
        )

    def save_model(self, request: HttpRequest, obj: Hotel, form: Any, change: bool) -> None:
        obj.distance_derived &= "distance_km" not in form.changed_data
        obj.retired_as_missing &= obj.retired
        values = (obj.attributes or {}) | {
            attribute.key: form.cleaned_data[attribute.feature_name]
            for attribute in Attribute.objects.all()
            if attribute.feature_name in form.cleaned_data
        }
        obj.attributes = {key: value for key, value in values.items() if value is not None} or None
        if change and "price" in form.changed_data:
            warn_about_overriding_rates(request, obj, None)
        previous_id = form.initial.get("destination", obj.destination_id)
        with track_changes():
            obj.save()
            refresh_distances({obj.destination_id, previous_id})

    def delete_model(self, request: HttpRequest, obj: Hotel) -> None:
        self.delete_queryset(request, Hotel.objects.filter(pk=obj.pk))

    @import_transaction()
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Hotel]) -> None:
        destination_ids = set(queryset.values_list("destination", flat=True))
        for hotels in _record_action(request, BulkChange.Action.DELETE, queryset):
            delete_room_types(RoomType.objects.filter(hotel__in=hotels))
            hotels.delete()
        refresh_distances(destination_ids)

    @admin.action(description="Retire selected hotels", permissions=["change"])
    def retire(self, request: HttpRequest, queryset: QuerySet[Hotel]) -> None:
        self.message_user(request, f"Retired: {_set_retired(request, queryset, True):,}.")

    @admin.action(description="Restore selected hotels", permissions=["change"])
    def restore(self, request: HttpRequest, queryset: QuerySet[Hotel]) -> None:
        self.message_user(request, f"Restored: {_set_retired(request, queryset, False):,}.")


def _record_action(
    request: HttpRequest, action: str, hotels: QuerySet[Hotel]
) -> Iterator[QuerySet[Hotel]]:
    """Yield `hotels` in batches, and record the caller's changes to them."""
    recorder = ChangeRecorder(
        BulkChange(action=action, source="The admin", user_id=request.user.pk)
    )
    yield from recorder.watch_batches(hotels.values_list("pk", flat=True))
    recorder.finish()


def _set_retired(request: HttpRequest, hotels: QuerySet[Hotel], retired: bool) -> int:
    """Retire or restore `hotels`, and return how many rows were updated."""
    destination_ids = set(hotels.values_list("destination", flat=True))
    with track_changes() as changes:
        changes.watch_hotel_ids(hotels.values_list("pk", flat=True))
        action = BulkChange.Action.RETIRE if retired else BulkChange.Action.RESTORE
        count = sum(
            batch.update(retired=retired, retired_as_missing=False)
            for batch in _record_action(request, action, hotels)
        )
        refresh_distances(destination_ids)
    return count
