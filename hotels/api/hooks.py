"""The hotel site's hooks: reason text, and the account's shortlist."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from hotels.catalogue import HOTEL_ID_PATTERN
from hotels.presentation.profile import format_traits
from hotels.presentation.reasons import format_reason
from hotels.shortlists import apply_action, build_edit, get_saved_hotel_ids
from recommender.api.hooks import Hooks
from recommender.host import Leaning, Refusal, Visitor
from users.accounts import export_account
from users.models import User
from users.shortlists import SAVED


def format_reasons(codes: Sequence[str]) -> list[str]:
    """Return the sentence for the reason `codes` as a list, which is empty if there is none."""
    return [reason] if (reason := format_reason(codes)) else []


class HotelHooks(Hooks):
    """Formats reasons, and keeps an account's shortlist in step with its save events."""

    def reasons(self, codes: Sequence[str]) -> list[str]:
        return format_reasons(codes)

    def leanings(self, found: Sequence[Leaning], scope: str) -> list[str]:
        return format_traits([preference.trait for preference in found], scope)

    def before_save(self, visitor: Visitor, item: str) -> None:
        if (
            HOTEL_ID_PATTERN.fullmatch(item)
            and (user := _get_account(visitor))
            and int(item) not in user.saved
        ):
            build_edit(SAVED, user.saved, int(item))

    def after_save(self, visitor: Visitor, item: str, undone: bool) -> None:
        # Undoing one of two saves leaves the hotel saved.
        if (user := _get_account(visitor)) and undone != (
            int(item) in get_saved_hotel_ids(visitor)
        ):
            # Another device may have filled the shortlist since. The event stays active.
            with suppress(Refusal):
                apply_action("save", int(item), user, visitor=None, undo=undone)

    def export(self, account: User) -> dict[str, Any]:
        return export_account(account)


def _get_account(visitor: Visitor) -> User | None:
    return User.objects.filter(pk=visitor.user_id).first() if visitor.user_id else None
