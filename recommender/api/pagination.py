"""Pagination of every list: `page` and `page_size` in, `count`, `next` and `results` out."""

from dataclasses import dataclass
from typing import Any, Self

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.utils.urls import replace_query_param


class PageSerializer(serializers.Serializer[Any]):
    page = serializers.IntegerField(min_value=1, max_value=1_000_000, default=1)
    page_size = serializers.IntegerField(min_value=1, max_value=100, default=20)


PAGE_SERIALIZER = PageSerializer()
PAGE_FIELDS = dict(PAGE_SERIALIZER.fields)


@dataclass(frozen=True)
class Page:
    """The requested page of a list. `number` starts at 1."""

    request: Request
    number: int
    size: int

    @classmethod
    def from_request(cls, request: Request) -> Self:
        parameters = PAGE_SERIALIZER.run_validation(request.query_params)
        return cls(request, parameters["page"], parameters["page_size"])

    @property
    def bounds(self) -> slice:
        return slice((self.number - 1) * self.size, self.number * self.size)

    def build_body(self, total_count: int, results: list[Any]) -> dict[str, Any]:
        """Return the response body for this page's `results`."""
        next_url = None
        if self.number * self.size < total_count:
            current_url = self.request.build_absolute_uri()
            next_url = replace_query_param(current_url, "page", self.number + 1)
        return {"count": total_count, "next": next_url, "results": results}
