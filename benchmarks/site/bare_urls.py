"""The site's URLs, plus a minimal DRF view that inserts one row."""

import secrets

from django.urls import path
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from config.urls import urlpatterns as site_urls
from recommender.models import Visitor


class BareView(APIView):
    authentication_classes = []
    schema = None

    def post(self, request: Request) -> Response:
        return Response({"id": Visitor.objects.create(token_hash=secrets.token_hex(32)).pk}, 201)


urlpatterns = [path("api/v1/bare/", BareView.as_view()), *site_urls]
