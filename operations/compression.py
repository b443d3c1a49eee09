"""Compression of the API's larger responses."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.gzip import GZipMiddleware

MIN_COMPRESSED_BYTES = 1400
"""A smaller body fits in one packet, so compressing it would only cost time."""
TOKEN_PATHS = "/api/v1/account/", "/api/v1/visitors/"


class ApiCompressionMiddleware(GZipMiddleware):
    """Compresses the API's JSON, except on the paths that return tokens.

    BREACH needs requests that carry the victim's credentials. A browser adds cookies to a
    cross-site request but no bearer token, so the API is safe to compress and pages are not.
    """

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        if (
            request.path_info.startswith("/api/")
            and isinstance(response, HttpResponse)
            and len(response.content) >= MIN_COMPRESSED_BYTES
            and response.get("Content-Type") == "application/json"
            and not request.path_info.startswith(TOKEN_PATHS)
        ):
            return super().process_response(request, response)
        return response
