from django.contrib import admin
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path

from shop import beds, views

urlpatterns = [
    path("", views.show_home, name="home"),
    path("plants/<uuid:key>/", views.show_plant, name="plant"),
    path("pots/<slug:key>/", views.show_pot, name="pot"),
    path("bed/", beds.plan_bed, name="bed"),
    path("sign-in/", LoginView.as_view(), name="login"),
    path("sign-out/", LogoutView.as_view(), name="logout"),
    path("admin/", admin.site.urls),
    path("recommender/", include("recommender.urls")),
]
