"""JSON parsing and rendering. `Content-Type` and `Accept` are ignored, and may be absent."""

from collections.abc import Iterable, Mapping
from typing import IO, Any

import orjson
from rest_framework.exceptions import ParseError
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.utils.encoders import JSONEncoder

DUMP_OPTIONS = orjson.OPT_UTC_Z | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
encode_fallback = JSONEncoder().default


class JSONObjectParser(BaseParser):
    """Parses a body that must be a JSON object."""

    media_type = "application/json"

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        try:
            body = orjson.loads(stream.read())
            # Limits the depth to 254: `loads` accepts nesting that Python cannot print in an error.
            orjson.dumps(body)
        except orjson.JSONDecodeError as error:
            raise ParseError(f"The body is not JSON: {error}") from None
        except orjson.JSONEncodeError:
            raise ParseError("The JSON is nested too deeply.") from None
        if not isinstance(body, dict):
            raise ParseError("The body must be a JSON object.")
        return body


class ORJSONRenderer(BaseRenderer):
    """Renders JSON with orjson, and with DRF's encoder for types that orjson lacks."""

    media_type, format, charset = "application/json", "json", None

    def render(
        self,
        data: Any,
        accepted_media_type: str | None = None,
        renderer_context: Mapping[str, Any] | None = None,
    ) -> bytes:
        return b"" if data is None else orjson.dumps(data, encode_fallback, DUMP_OPTIONS)


class JSONOnlyNegotiation(BaseContentNegotiation):
    """Selects the first parser and renderer, whatever the request's headers say."""

    def select_parser(self, request: Request, parsers: Iterable[BaseParser]) -> BaseParser:
        return next(iter(parsers))

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        return next(iter(renderers)), ORJSONRenderer.media_type
