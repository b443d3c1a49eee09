"""The admin pages of activities and transport."""

from django.contrib import admin

from hotels.landmark_admin import ModelAdmin
from trips.models import Activity, Transport


class TicketAdmin(ModelAdmin):
    """The options that both lists share."""

    search_fields = ["name", "external_id", "destination__name"]
    readonly_fields = ["generated"]


@admin.register(Activity)
class ActivityAdmin(TicketAdmin):
    """Lists and edits activities."""

    list_display = ["name", "destination", "price", "rating", "retired", "generated"]
    list_filter = ["retired", "generated"]
    autocomplete_fields = ["destination"]


@admin.register(Transport)
class TransportAdmin(TicketAdmin):
    """Lists and edits departures."""

    list_display = ["name", "origin", "destination", "date", "price", "duration_minutes", "retired"]
    list_filter = ["retired", "generated", "mode"]
    autocomplete_fields = ["origin", "destination"]
