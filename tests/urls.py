from django.urls import include, path

from config.urls import handler400, handler403, handler500  # noqa: F401
from config.urls import urlpatterns as site_urls
from recommender.api.urls import api_urls
from tests.bookshop.models import BOOKS

urlpatterns = [path("books/", include(api_urls(BOOKS))), *site_urls]
