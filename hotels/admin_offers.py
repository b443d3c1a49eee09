"""The admin pages of room types, rates, exchange rates and attributes."""

from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from hotels.admin_forms import RoomTypeForm
from hotels.importing.rates import InvalidRatesError, RateOptions, import_rate_records
from hotels.importing.storage.rooms import delete_room_types, refresh_room_summaries
from hotels.importing.storage.transactions import import_transaction
from hotels.importing.stored_rates import list_stored_rates
from hotels.importing.vocabulary import FIELDS
from hotels.models import Attribute, ExchangeRate, Hotel, RoomType
from hotels.models.attributes import MAX_LABEL_LENGTH
from recommender.host import VersionedForm

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin

NIGHTS_PER_PAGE = 31


@admin.register(RoomType)
class RoomTypeAdmin(ModelAdmin):
    """Edits room types, and updates their hotels' undated prices."""

    form = RoomTypeForm
    list_display = [
        "name",
        "hotel",
        "capacity",
        "price",
        "breakfast",
        "free_cancellation",
        "retired",
    ]
    list_select_related = ["hotel"]
    search_fields = [
        f"{name}__folded_contains" for name in ("name", "hotel__name", "hotel__external_id")
    ]
    autocomplete_fields = ["hotel"]
    show_full_result_count = False

    def save_model(self, request: HttpRequest, obj: RoomType, form: Any, change: bool) -> None:
        with import_transaction() as changes:
            obj.save()
            refresh_room_summaries(
                {obj.hotel_id, *([form.initial["hotel"]] if change else [])}, changes
            )
        if change and "price" in form.changed_data:
            warn_about_overriding_rates(request, obj.hotel, obj.code)

    def delete_model(self, request: HttpRequest, obj: RoomType) -> None:
        self.delete_queryset(request, RoomType.objects.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[RoomType]) -> None:
        with import_transaction() as changes:
            hotel_ids = set(queryset.values_list("hotel", flat=True))
            delete_room_types(queryset)
            refresh_room_summaries(hotel_ids, changes)


def warn_about_overriding_rates(request: HttpRequest, hotel: Hotel, room_code: str | None) -> None:
    """Add a warning if rates override the base price that was just edited."""
    today = timezone.localdate()
    rates = list_stored_rates(hotel, today, today + timedelta(days=730))
    if count := sum(rate["room_id"] == room_code and bool(rate["price"]) for rate in rates):
        messages.warning(
            request,
            f"The new price does not apply to the coming nights that have a rate: {count:,}. "
            f"Change them under Rooms and rates on the page of {hotel}.",
        )


class AttributeForm(VersionedForm):
    """Rejects a key that would take a built-in field's column in imports."""

    def clean_key(self) -> str:
        if (key := str(self.cleaned_data["key"])) in FIELDS:
            raise ValidationError("This is a built-in field. Choose another key.")
        return key


@admin.register(Attribute)
class AttributeAdmin(ModelAdmin):
    """Declares and retires attributes."""

    form = AttributeForm
    list_display = ["title", "key", "kind", "prefer", "retired", "generated"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["key", "kind"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


def build_attribute_field(attribute: Attribute) -> forms.Field:
    if attribute.kind == Attribute.Kind.NUMBER:
        return forms.FloatField(
            label=attribute.title, required=False, min_value=-1e12, max_value=1e12
        )
    return forms.CharField(
        label=attribute.title, required=False, max_length=MAX_LABEL_LENGTH, empty_value=None
    )


@admin.register(ExchangeRate)
class ExchangeRateAdmin(ModelAdmin):
    """Lists the imported exchange rates."""

    list_display = ["currency", "rate", "date", "generated"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class RateForm(forms.Form):
    """One row of a rates file."""

    room_id = forms.ChoiceField(label="Room type", required=False)
    date = forms.DateField(label="First night", widget=forms.DateInput({"type": "date"}))
    last_night = forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))
    price = forms.FloatField(required=False, help_text="Empty restores the base price.")
    closed = forms.BooleanField(required=False)
    min_stay = forms.IntegerField(label="Minimum stay", required=False)
    rooms_left = forms.IntegerField(required=False)

    def __init__(self, hotel: Hotel, data: Any) -> None:
        super().__init__(data)
        field: Any = self.fields["room_id"]
        field.choices = [("", "The whole hotel"), *hotel.room_types.values_list("code", "name")]


class PageForm(forms.Form):
    """The first night of the displayed page."""

    start = forms.DateField(widget=forms.DateInput({"type": "date"}))


def render_rates_page(request: HttpRequest, hotel: Hotel, context: dict[str, Any]) -> HttpResponse:
    """Render a month of `hotel`'s rates, or replace the rates of a range of nights."""
    can_change = request.user.has_perm("hotels.change_hotel")
    if not (can_change or (request.method == "GET" and request.user.has_perm("hotels.view_hotel"))):
        raise PermissionDenied
    form = RateForm(hotel, request.POST if request.method == "POST" else None)
    if form.is_valid():
        record = {
            name: value.isoformat() if isinstance(value, date) else value
            for name, value in form.cleaned_data.items()
        }
        try:
            result = import_rate_records(
                [record | {"external_id": hotel.external_id}], RateOptions()
            )
        except InvalidRatesError as error:
            form.add_error(None, f"Not saved: {error.row_errors.rows[0][1]}.")
        else:
            messages.success(request, result.summary)
            return redirect(f"{request.path}?start={record['date']}")
    page_form = PageForm(request.GET)
    start = page_form.cleaned_data["start"] if page_form.is_valid() else timezone.localdate()
    start = min(start, date.max - timedelta(NIGHTS_PER_PAGE))
    nights = [start + timedelta(offset) for offset in range(NIGHTS_PER_PAGE)]
    rates = {
        (rate["date"], rate["room_id"]): rate
        for rate in list_stored_rates(hotel, start, nights[-1])
    }
    room_types = list(hotel.room_types.order_by("pk"))
    codes = [None, *(room.code for room in room_types)]
    context |= {
        "title": f"Rooms and rates of {hotel}",
        "hotel": hotel,
        "room_types": room_types,
        "rows": [(night, [rates.get((night, code)) for code in codes]) for night in nights],
        "form": form if can_change else None,
        "page_form": PageForm(initial={"start": start.isoformat()}),
    }
    return render(request, "admin/hotels/hotel/rates.html", context)
