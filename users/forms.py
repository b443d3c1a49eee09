"""Forms for sign-up, the email address and the password reset."""

from typing import Any

from allauth.account import forms as allauth_forms
from django import forms
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from users import mail, recovery

MAX_EMAIL_LENGTH = 254


def build_email_field(**options: Any) -> forms.EmailField:
    widget = forms.EmailInput({"autocomplete": "email"})
    return forms.EmailField(max_length=MAX_EMAIL_LENGTH, widget=widget, **options)


class SignupForm(allauth_forms.SignupForm):  # type: ignore[misc]
    """Adds an optional address if the site can send mail."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if mail.is_mail_enabled():
            # allauth would check a field named `email` for uniqueness, which reveals accounts.
            self.fields["recovery_email"] = build_email_field(
                label=_("Email address (optional)"),
                help_text=_("We use it only to reset a forgotten password."),
                required=False,
            )


class EmailForm(allauth_forms.ReauthenticateForm):  # type: ignore[misc]
    """Requires the password, because the address grants access to the account."""

    email = build_email_field(label=_("Email address"))
    field_order = ["email", "password"]

    def __init__(self, *args: Any, is_removal: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if is_removal:
            self.fields["email"] = forms.CharField(label=_("Email address"), required=False)


class ResetPasswordForm(forms.Form):
    """Replaces allauth's form, which looks the address up and sends mail within the request."""

    email = build_email_field(label=_("Email address"))

    def save(self, request: HttpRequest) -> None:
        recovery.request_password_reset(self.cleaned_data["email"])
