"""The site's URLconf."""

from django.contrib.sitemaps import views as sitemap_views
from django.urls import include, path, register_converter
from django.urls.converters import IntConverter

from hotels.views import currency, detail, find, home, lists, map_markers, profile, search
from hotels.views.metadata import SITEMAPS


class IdConverter(IntConverter):
    """A primary key. More digits would overflow the database's integers."""

    regex = "[0-9]{1,18}"


register_converter(IdConverter, "id")

app_name = "hotels"
urlpatterns = [
    path("api/", include("hotels.api.urls")),
    path("", home.show_home, name="home"),
    path("search/", find.find_destination, name="find"),
    path("destinations/<str:slug>/", search.search_hotels, name="search"),
    path("destinations/<str:slug>/markers/", map_markers.list_markers, name="markers"),
    path("hotels/<id:pk>/trip/", lists.change_trip, name="trip"),
    path("hotels/<id:pk>/", detail.show_hotel, name="hotel"),
    path("hotels/<id:pk>/book/", detail.book_hotel, name="book"),
    path("hotels/<id:pk>/mark/", lists.mark_hotel, name="mark"),
    path("hotels/<id:pk>/rate/", detail.rate_hotel, name="rate"),
    path("currency/", currency.set_currency, name="currency"),
    path(
        "sitemap.xml",
        sitemap_views.index,
        {"sitemaps": SITEMAPS, "sitemap_url_name": "hotels:sitemap"},
    ),
    path(
        "sitemap-<slug:section>.xml", sitemap_views.sitemap, {"sitemaps": SITEMAPS}, name="sitemap"
    ),
    path("saved/", lists.show_saved, name="saved"),
    path("compare/", lists.show_comparison, name="compare"),
    path("taste/", profile.show_profile, name="taste"),
    path("taste/forget/<id:pk>/", profile.forget_hotel, name="forget"),
    path("taste/adjust/", profile.adjust_preference, name="adjust"),
    path("taste/undo/<uuid:pk>/", profile.revert_adjustment, name="undo_adjustment"),
    path("hotels/<id:pk>/request/", profile.request_picks, name="request_picks"),
    path("taste/new-trip/", profile.start_trip, name="new_trip"),
    path("ranking/", profile.explain_ranking, name="ranking"),
]
