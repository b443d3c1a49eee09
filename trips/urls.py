"""The URLconf of trips. It precedes that of `hotels`, which answers every unknown API path."""

from django.urls import include, path

from trips.api.urls import v1_patterns
from trips.views import planning, trip

app_name = "trips"
urlpatterns = [
    path("api/v1/", include(v1_patterns)),
    path("trips/", planning.plan_trip, name="plan"),
    path("trips/adjust/", planning.adjust_trip, name="adjust"),
    path("trips/package/", trip.show_package, name="package"),
    path("trips/book/<int:slot_index>/", trip.book_trip_part, name="book"),
    path("trips/save/", trip.save_package, name="save"),
    path("trips/<uuid:pk>/", trip.show_saved_trip, name="saved"),
    path("trips/<uuid:pk>/delete/", trip.delete_trip, name="delete"),
]
