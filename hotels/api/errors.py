"""Error handlers that use the API's envelope for requests that reach no endpoint."""

from django.http import HttpRequest, HttpResponse, HttpResponsePermanentRedirect
from django.views import defaults
from django.views.decorators.csrf import csrf_exempt

from recommender.api.errors import build_error_response


@csrf_exempt
def handle_unknown_endpoint(request: HttpRequest) -> HttpResponse:
    """Return 404, or redirect a GET whose path lacks the trailing slash."""
    if request.path.endswith("/"):
        message = "There is no such endpoint. They are listed at /api/v1/docs/."
        return build_error_response(404, "not_found", message)
    if request.method in ("GET", "HEAD"):
        return HttpResponsePermanentRedirect(request.get_full_path(force_append_slash=True))
    # A client that followed a redirect would drop the body.
    return build_error_response(404, "not_found", "The path of every endpoint ends in a slash.")


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Return the site's 400 response. This is Django's `handler400`."""
    if request.path_info.startswith("/api/"):
        message = "The request is malformed, or is for another host."
        return build_error_response(400, "bad_request", message)
    return defaults.bad_request(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    """Return the site's 500 response. This is Django's `handler500`."""
    if request.path_info.startswith("/api/"):
        return build_error_response(500, "server_error", "The server failed, and has logged it.")
    return defaults.server_error(request)
