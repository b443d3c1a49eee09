"""The base view of the server API."""

from typing import Any, ClassVar

from django.http import HttpRequest, HttpResponseBase
from rest_framework.request import Request

from recommender.api.authentication import ApiKeyAuthentication
from recommender.api.views.base import CatalogueView
from recommender.catalogues.versions import one_moment
from recommender.models import ApiKey


class ServerView(CatalogueView):
    """A view that requires an API key with `required_scope`.

    Declare `body_fields`, or set it to None and validate `self.body` with a `StrictSerializer`.
    """

    authentication_classes = [ApiKeyAuthentication]
    max_body_bytes = 1024 * 1024
    schema = None
    required_scope: ClassVar[ApiKey.Scope]

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        # Within the block, the key's lookup also selects the catalogue's version.
        with one_moment():
            return super().dispatch(request, *args, **kwargs)

    def check_permissions(self, request: Request) -> None:
        self.require_scope(self.required_scope)
