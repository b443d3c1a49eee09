"""OpenAPI generation with drf-spectacular, and the views that serve the schema."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from http import HTTPStatus
from inspect import signature
from typing import Any

from django.shortcuts import render
from drf_spectacular.extensions import OpenApiSerializerFieldExtension
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from hotels.api.serializers import ErrorsSerializer, build_serializer_class
from recommender.api.base import VisitorAPIView
from recommender.api.serializers import AwareDateTimeField, ItemKeyField

API_ROOT = "/api/v1/"
NO_CONTENT = {204: None}


def describe_endpoint[Handler: Callable[..., Any]](
    operation_id: str,
    summary: str,
    responses: Mapping[int, Any],
    *,
    query: Mapping[str, Any] | None = None,
    request: Any = None,
    example: Any = None,
    allow_anonymous: bool = False,
) -> Callable[[Handler], Handler]:
    """Return `extend_schema` for a handler, with the error responses that all endpoints share.

    `query` maps parameter names to serializer fields, and `example` is a request body.
    """

    def decorate(handler: Handler) -> Handler:
        error_statuses = [400, 401, 403, 429, 503]
        if handler.__name__ != "get":
            error_statuses += [409, 411, 413]
        if signature(handler).parameters.keys() - {"self", "request"}:
            error_statuses.append(404)
        serializers = {**responses, **dict.fromkeys(sorted(error_statuses), ErrorsSerializer)}
        auth: Any = [{"token": []}, {}] if allow_anonymous else None
        return extend_schema(
            operation_id=operation_id,
            summary=summary,
            parameters=[build_serializer_class("Query", query)] if query else None,
            request=request,
            responses={
                status: OpenApiResponse(serializer, HTTPStatus(status).phrase)
                for status, serializer in serializers.items()
            },
            examples=[OpenApiExample("Example", example, request_only=True)] if example else None,
            auth=auth,
        )(handler)

    return decorate


class EndpointSchema(AutoSchema):
    """The defaults of every operation: bearer authentication, path types and `Retry-After`."""

    def is_excluded(self) -> bool:
        return not self.path.startswith(API_ROOT)

    def get_description(self) -> str:  # type: ignore[override]
        """Return no description, so that the views' docstrings are not published."""
        return ""

    def get_auth(self) -> list[dict[str, Any]]:
        bearer = {"type": "http", "scheme": "bearer"}
        kind = ResolvedComponent.SECURITY_SCHEMA
        scheme = ResolvedComponent("token", kind, bearer, "token")  # type: ignore[no-untyped-call]
        self.registry.register_on_missing(scheme)
        return [{"token": []}]

    def get_override_parameters(self) -> list[Any]:
        path_type = OpenApiTypes.INT64 if "<id:pk>" in self.path_regex else OpenApiTypes.UUID
        path_parameters = [
            OpenApiParameter(name, path_type, OpenApiParameter.PATH)
            for name in re.findall(r"\{(\w+)\}", self.path)
        ]
        retry_after = OpenApiParameter("Retry-After", int, "header", response=[429, 503])
        return [retry_after, *path_parameters]


class ItemKeyFieldExtension(OpenApiSerializerFieldExtension):  # type: ignore[no-untyped-call]
    """Declares an item key as an integer, which a hotel's id is."""

    target_class = ItemKeyField

    def map_serializer_field(self, auto_schema: AutoSchema, direction: Any) -> dict[str, Any]:
        return {"type": "integer", "format": "int64", "minimum": 1}


class DateTimeFieldExtension(OpenApiSerializerFieldExtension):  # type: ignore[no-untyped-call]
    """Declares `AwareDateTimeField` as a date-time string."""

    target_class = AwareDateTimeField

    def map_serializer_field(self, auto_schema: AutoSchema, direction: Any) -> dict[str, Any]:
        return {"type": "string", "format": "date-time"}


@cache
def generate_schema() -> Any:
    """Return the OpenAPI document. It is cached, because it is public and slow to generate."""
    return SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]


class SchemaView(VisitorAPIView):
    """Serves the OpenAPI document."""

    authentication_classes = []
    schema = None

    def get(self, request: Request) -> Response:
        return Response(generate_schema())


class DocsView(SchemaView):
    """Serves the interactive documentation page, which makes no third-party request."""

    def reject_unknown_input(self, request: Request) -> None:
        """Ignore tracking parameters, as every other HTML page does."""

    def get(self, request: Request) -> Any:
        return render(request._request, "api/docs.html")
