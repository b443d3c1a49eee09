"""Endpoints for consent, erasure, export and changes to the visitor's history."""

from rest_framework.request import Request
from rest_framework.response import Response

from recommender.api.authentication import AccountTokenAuthentication, get_bearer_token
from recommender.api.serializers import CONSENT_SERIALIZER
from recommender.api.throttling import NewVisitorThrottle
from recommender.api.views.base import CatalogueView
from recommender.serving.export import export_visitor
from recommender.tracking import controls
from recommender.visitors import lifecycle


class VisitorsView(CatalogueView):
    """Records consent, and returns the visitor's token."""

    authentication_classes = [AccountTokenAuthentication]
    throttle_classes = [NewVisitorThrottle]
    body_fields = None

    def post(self, request: Request) -> Response:
        consent_version = CONSENT_SERIALIZER.run_validation(self.body)["consent_wording"]
        if account := self.account:
            lifecycle.create_account_visitor(account, consent_version)
            return Response({"token": get_bearer_token(request)}, 201)
        return Response({"token": lifecycle.create_visitor(consent_version)[1]}, 201)


class ErasureView(CatalogueView):
    """Erases the visitor and their history."""

    def delete(self, request: Request) -> Response:
        self.require_token()
        if visitor := self.visitor:
            lifecycle.erase_visitor(visitor)
        return Response(status=204)


class ExportView(CatalogueView):
    """Returns all stored data of the visitor and the account."""

    def get(self, request: Request) -> Response:
        self.require_token()
        visitor, account = self.visitor, self.account
        history = export_visitor(visitor) if visitor else {"events": [], "slates": []}
        return Response(history | (self.hooks.export(account) if account else {}))


class ForgetItemView(CatalogueView):
    """Undoes every positive event on one item."""

    body_fields = None

    def post(self, request: Request) -> Response:
        visitor = self.require_visitor()
        item_key = self.serializers.item.run_validation(self.body)[self.catalogue.item_name]
        controls.forget_item(self.catalogue, visitor, item_key)
        return Response(status=204)


class NewSessionView(CatalogueView):
    """Marks a change point, which discounts earlier events."""

    def post(self, request: Request) -> Response:
        controls.start_new_trip(self.catalogue, self.require_visitor())
        return Response(status=204)
