"""The endpoint of the search box."""

from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import (
    CharField,
    ChoiceField,
    DictField,
    IntegerField,
    Serializer,
    SlugField,
)

from hotels.api.schema import describe_endpoint
from hotels.api.serializers import build_serializer_class
from hotels.suggestions.suggest import MAX_QUERY_LENGTH, suggest
from recommender.api.base import VisitorAPIView


class SuggestionQuerySerializer(Serializer[Any]):
    q = CharField(
        max_length=MAX_QUERY_LENGTH, default="", allow_blank=True, help_text="A name or a sentence."
    )
    destination = SlugField(
        allow_unicode=True,
        max_length=200,
        default="",
        allow_blank=True,
        help_text="The slug on display. It breaks ties, and is a sentence's default destination.",
    )


QUERY_SERIALIZER = SuggestionQuerySerializer()
SuggestionSerializer = build_serializer_class(
    "Suggestion",
    {
        "kind": ChoiceField(["destination", "district", "landmark", "hotel", "search"]),
        "label": CharField(),
        "filters": DictField(help_text="Query parameters of `GET hotels/`."),
        "hotel": IntegerField(allow_null=True, help_text="The id, if the kind is `hotel`."),
        "ignored": CharField(allow_blank=True, help_text="The words that were not understood."),
    },
)
SuggestionsSerializer = build_serializer_class(
    "Suggestions", {"results": SuggestionSerializer(many=True)}
)


class SuggestionsView(VisitorAPIView):
    """Returns the places and the search that a text may mean. It records nothing."""

    query_fields = dict(QUERY_SERIALIZER.fields)

    @describe_endpoint(
        "suggest",
        "Places, hotels and searches for a typed text, best first",
        {200: SuggestionsSerializer},
        query=query_fields,
        allow_anonymous=True,
    )
    def get(self, request: Request) -> Response:
        query = QUERY_SERIALIZER.run_validation(request.query_params)
        results = [
            {
                "kind": suggestion.kind,
                "label": suggestion.label,
                "filters": suggestion.filters,
                "hotel": suggestion.hotel_id,
                "ignored": suggestion.ignored,
            }
            for suggestion in suggest(query["q"], query["destination"])
        ]
        return Response({"results": results})
