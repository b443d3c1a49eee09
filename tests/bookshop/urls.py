from django.http import HttpResponse
from django.template import engines
from django.urls import include, path
from django.views.decorators.cache import cache_page

from recommender.host import personal_page
from tests.bookshop.models import Book

PAGE_TEMPLATE = engines["django"].from_string(
    "{% load recommender %}{% consent_prompt %}{% rank books size=7 as best %}"
    '{% for book in best %}<a href="{{ book.pick.url }}">{{ book }}</a>{% endfor %}'
)


def list_books(request):
    return HttpResponse(PAGE_TEMPLATE.render({"books": Book.objects.all()}, request))


def render_not_found(request, exception):
    """Return a bare 404, since the hotel site's 404 template needs that site's URLs."""
    return HttpResponse(status=404)


handler404 = render_not_found
urlpatterns = [
    path("", list_books),
    path("cached/", cache_page(60)(list_books)),
    path("cached-without-consent/", cache_page(60)(personal_page(list_books))),
    path("recommender/", include("recommender.urls")),
]
