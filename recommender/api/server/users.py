"""Merging, export and erasure of an operator's users. Their ids are only ever in a body."""

from contextlib import suppress

from django.db import IntegrityError
from rest_framework.request import Request
from rest_framework.response import Response

from recommender.api.serializers import StrictSerializer
from recommender.api.server.base import ServerView
from recommender.api.server.fields import ExternalIdField
from recommender.exceptions import Refusal, VisitorErasedError
from recommender.models import ApiKey
from recommender.serving.export import export_visitor
from recommender.tracking.controls import merge_external_visitors
from recommender.visitors.external import find_external_visitor, rename_external_visitor
from recommender.visitors.lifecycle import erase_visitor


class ServerUserSerializer(StrictSerializer):
    user = ExternalIdField()


class UserMergeSerializer(StrictSerializer):
    from_user = ExternalIdField(help_text="The id from before the sign-in.")
    to_user = ExternalIdField(help_text="The id that receives its history.")


USER_SERIALIZER = ServerUserSerializer()
MERGE_SERIALIZER = UserMergeSerializer()


class UserView(ServerView):
    """The base of the views on users."""

    required_scope = ApiKey.Scope.USERS
    body_fields = None


class UserMergeView(UserView):
    """Moves one user's history to another. A repeated call does nothing."""

    def post(self, request: Request) -> Response:
        body = MERGE_SERIALIZER.run_validation(self.body)
        if body["from_user"] == body["to_user"]:
            raise Refusal("to_user", "invalid", "Give two different ids.")
        while source := find_external_visitor(body["from_user"]):
            # A concurrent request may erase or merge either visitor, or create the target.
            with suppress(VisitorErasedError, IntegrityError):
                if target := find_external_visitor(body["to_user"]):
                    merge_external_visitors(source, target)
                else:
                    # The experiment arm is a hash of the visitor's id, which this keeps.
                    rename_external_visitor(source, body["to_user"])
                return Response({"merged": True})
        return Response({"merged": False})


class UserExportView(UserView):
    """Returns a user's whole history, with this catalogue's external ids."""

    def post(self, request: Request) -> Response:
        visitor = find_external_visitor(USER_SERIALIZER.run_validation(self.body)["user"])
        if visitor is None:
            raise Refusal("user", "unknown_user", "Nothing is stored about this user.", 404)
        export, name = export_visitor(visitor), self.catalogue.name
        events = [event for event in export["events"] if event["catalogue"] == name]
        slates = [slate for slate in export["slates"] if slate["catalogue"] == name]
        keys = {event["item"] for event in events}.union(*(slate["items"] for slate in slates))
        external_ids = self.catalogue.external_ids_of(list(keys))
        for event in events:
            event["external_id"] = external_ids.get(event["item"])
        for slate in slates:
            slate["external_ids"] = list(map(external_ids.get, slate["items"]))
        return Response(export)


class UserErasureView(UserView):
    """Deletes a user and all their data. An unknown user is no error, so a retry is safe."""

    def post(self, request: Request) -> Response:
        if visitor := find_external_visitor(USER_SERIALIZER.run_validation(self.body)["user"]):
            with suppress(VisitorErasedError):
                erase_visitor(visitor)
        return Response(status=204)
