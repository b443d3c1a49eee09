"""The endpoints of trips, under `/api/v1/`."""

from django.urls import path

from trips.api import packages, saved

v1_patterns = [
    path("packages/", packages.PackagesView.as_view()),
    path("packages/events/", packages.PackageEventsView.as_view()),
    path("packages/book/", packages.BookPartView.as_view()),
    path("trips/", saved.SavedTripsView.as_view()),
    path("trips/<uuid:reference>/", saved.SavedTripView.as_view()),
]
