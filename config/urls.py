"""The root URLconf."""

from allauth.account.decorators import secure_admin_login
from django.contrib import admin
from django.urls import include, path

from operations.views import check_health

admin.site.site_header = admin.site.site_title = "Innkling"
# Staff use the site's sign-in page, and so are subject to its rate limits.
admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]

handler400, handler500 = "hotels.api.errors.bad_request", "hotels.api.errors.server_error"
handler403 = "users.views.show_forbidden_page"
urlpatterns = [
    path("healthz", check_health),
    path("", include("trips.urls")),
    path("", include("hotels.urls")),
    path("", include("users.urls")),
    path("admin/", admin.site.urls),
]
