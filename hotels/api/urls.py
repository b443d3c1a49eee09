"""The URLconf under `/api/`."""

from django.urls import include, path, re_path

from hotels.api import accounts, errors, hotels, lists, schema, search, staff, suggestions
from hotels.api.hooks import HotelHooks
from hotels.api.plugin_schema import annotate_plugin_views
from hotels.catalogue import HOTELS
from hotels.shortlists import get_saved_hotel_ids
from recommender.api.urls import api_urls

annotate_plugin_views()

v1_patterns = [
    *api_urls(HOTELS, HotelHooks()),
    path("destinations/", search.DestinationsView.as_view()),
    path("currencies/", search.CurrenciesView.as_view()),
    path("suggestions/", suggestions.SuggestionsView.as_view(), name="api_suggestions"),
    path("hotels/", search.SearchView.as_view()),
    path("hotels/filters/", search.FacetsView.as_view()),
    path("hotels/near-misses/", search.NearMissesView.as_view()),
    path("hotels/<id:pk>/", hotels.HotelView.as_view()),
    path("hotels/<id:pk>/similar/", hotels.SimilarHotelsView.as_view()),
    path("hotels/<id:pk>/book/", hotels.BookView.as_view()),
    path("me/saved/", lists.SavedListView.as_view()),
    path("me/saved/<id:pk>/", lists.SavedHotelView.as_view()),
    path("me/viewed/", lists.ViewedListView.as_view()),
    path("me/liked/", lists.LikedListView.as_view()),
    path("me/dismissed/", lists.DismissedListView.as_view()),
    path("account/", accounts.AccountView.as_view()),
    path("account/sign-up/", accounts.SignUpView.as_view(get_saved_hotel_ids=get_saved_hotel_ids)),
    path("account/sign-in/", accounts.SignInView.as_view(get_saved_hotel_ids=get_saved_hotel_ids)),
    path("account/sign-out/", accounts.SignOutView.as_view()),
    path("account/password/", accounts.PasswordView.as_view()),
    path("account/password/reset/", accounts.RequestPasswordResetView.as_view()),
    path("account/password/reset/confirm/", accounts.ResetPasswordView.as_view()),
    path("account/email/", accounts.EmailView.as_view()),
    path("account/email/confirm/", accounts.ConfirmEmailView.as_view()),
    path("account/delete/", accounts.DeleteView.as_view()),
    path("staff/hotels/", staff.HotelImportView.as_view()),
    path("staff/rates/", staff.RateImportView.as_view()),
    path("staff/rooms/", staff.RoomImportView.as_view()),
    path("staff/exchange-rates/", staff.ExchangeRateImportView.as_view()),
    path("schema/", schema.SchemaView.as_view(), name="api_schema"),
    path("docs/", schema.DocsView.as_view(), name="api_docs"),
]
urlpatterns = [path("v1/", include(v1_patterns)), re_path("", errors.handle_unknown_endpoint)]
