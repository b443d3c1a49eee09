"""Cookie deletion on behalf of signal receivers."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse


def delete_cookies_middleware(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Return middleware that deletes cookies for signal receivers, which have no response."""

    def delete_marked_cookies(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        for name in vars(request).get("cookies_to_delete", ()):
            response.delete_cookie(name)
        return response

    return delete_marked_cookies
