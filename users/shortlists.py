"""Storage for the saved and compared shortlists. Hotel ids identify nobody, so need no consent.

Both are stored in cookies, except that a signed-in user's saved hotels are in `User.saved`.
"""

import re
from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponse

from users.models import User

SAVED, COMPARED = "saved", "compared"
MAX_SIZES = {SAVED: 200, COMPARED: 4}
TRIP_COOKIES = {SAVED: "saved_trips", COMPARED: "compared_trips"}


def parse_cookie(request: HttpRequest, name: str) -> list[int]:
    """Return the distinct hotel ids in the cookie `name`, up to the maximum size."""
    hotel_ids = re.findall(r"[0-9]{1,18}", request.COOKIES.get(name, ""))
    return list(dict.fromkeys(map(int, hotel_ids)))[: MAX_SIZES[name]]


def get_hotel_ids(request: HttpRequest, name: str) -> list[int]:
    """Return the hotel ids in the shortlist `name`, newest first."""
    if name == SAVED and isinstance(request.user, User):
        return list(request.user.saved)
    return parse_cookie(request, name)


def update_shortlist(
    request: HttpRequest, name: str, edit: Callable[[list[int]], list[int]]
) -> None:
    """Apply `edit` to the shortlist `name`. `write_cookies` sends a changed cookie."""
    if name == SAVED and isinstance(request.user, User):
        update_saved_hotels(request.user, edit)
    else:
        request.COOKIES[name] = "-".join(map(str, edit(parse_cookie(request, name))))


@transaction.atomic
def update_saved_hotels(user: User, edit: Callable[[list[int]], list[int]]) -> None:
    """Apply `edit` to the user's saved hotels, under a row lock."""
    user.saved = edit(User.objects.select_for_update().get(pk=user.pk).saved)
    user.save(update_fields=["saved"])


def merge_saved_hotels(user: User, hotel_ids: list[int]) -> None:
    """Prepend `hotel_ids`, which were saved before sign-in, to the user's saved hotels."""
    update_saved_hotels(
        user, lambda saved: list(dict.fromkeys([*hotel_ids[: MAX_SIZES[SAVED]], *saved]))
    )


def write_cookies(request: HttpRequest, response: HttpResponse, name: str) -> None:
    """Set the cookies of the shortlist `name` on `response`, and delete any that became empty."""
    max_age, secure = timedelta(days=365), settings.SESSION_COOKIE_SECURE
    for key in name, TRIP_COOKIES[name]:
        if value := request.COOKIES.get(key):
            response.set_cookie(key, value, max_age, secure=secure, httponly=True, samesite="Lax")
        elif key in request.COOKIES:
            response.delete_cookie(key)
