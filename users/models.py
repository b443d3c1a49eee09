"""The site's user model."""

import re
from typing import Any

from allauth.account.models import EmailAddress
from django.contrib.auth.models import AbstractUser
from django.db import models

DEMO_PASSWORD_PATTERN = re.compile(r"(?=(?:.*[A-Z]){3})(?=(?:.*[a-z]){3})[\w-]{16}", re.ASCII)
"""Matches about 97% of values of `secrets.token_urlsafe(12)`, and few typed passwords."""


class User(AbstractUser):
    """A custom user model from the start, because Django cannot easily swap one in later."""

    saved = models.JSONField(default=list, blank=True, editable=False, help_text="Hotels' ids.")
    saved_trips = models.JSONField(
        default=dict,
        db_default={},
        blank=True,
        editable=False,
        help_text="The dates and party of saved hotels, as a query string for each id.",
    )
    has_demo_password = models.BooleanField(
        null=True,
        default=False,
        editable=False,
        help_text="Whether the password is the one that the demo printed. Null if unknown.",
    )
    has_answered_consent = models.BooleanField(
        default=False,
        db_default=False,
        editable=False,
        help_text="If set, an account without a visitor has refused personalisation.",
    )

    def save(self, **kwargs: Any) -> None:
        """Save the user, and clear `has_demo_password` if the password was changed."""
        # Django leaves `_password` unset when it merely upgrades the hash at sign-in.
        if getattr(self, "_password", None) is not None and not self._state.adding:
            self.has_demo_password = False
            if update_fields := kwargs.get("update_fields"):
                kwargs["update_fields"] = {*update_fields, "has_demo_password"}
        super().save(**kwargs)

    def check_password(self, raw_password: str | None) -> bool:
        """Return whether `raw_password` is correct, and resolve an unknown `has_demo_password`.

        Releases up to 0.3 did not mark the demo's account, so only its password's format tells.
        """
        is_correct = super().check_password(raw_password)
        if is_correct and self.has_demo_password is None:
            self.has_demo_password = bool(DEMO_PASSWORD_PATTERN.fullmatch(raw_password or ""))
            self.save(update_fields=["has_demo_password"])
            # A `post_save` receiver may have disabled the account.
            self.refresh_from_db()
            return self.has_usable_password()
        return is_correct

    def get_export_fields(self) -> dict[str, Any]:
        """Return the account fields that a data export includes."""
        fields = "username", "email", "first_name", "last_name", "date_joined", "last_login"
        addresses = EmailAddress.objects.filter(user=self).order_by("pk")
        return {name: getattr(self, name) for name in fields} | {
            "email_addresses": list(addresses.values("email", "verified")),
            "has_answered_consent": self.has_answered_consent,
        }
