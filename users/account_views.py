"""Pages for sign-up, the password and the email address."""

from typing import Any

from allauth.account import views as allauth
from allauth.decorators import rate_limit
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache

from users import forms, mail, recovery
from users.models import User


class SignupView(allauth.SignupView):  # type: ignore[misc]
    form_class = forms.SignupForm

    def form_valid(self, form: forms.SignupForm) -> Any:
        try:
            response = super().form_valid(form)
        except IntegrityError:
            # A concurrent request took the username after validation.
            form.add_error("username", _("This name has just been taken."))
            return self.form_invalid(form)
        if email := form.cleaned_data.get("recovery_email"):
            _request_email_change(self.request, self.user, email)
        return response


class AccountPageRedirectMixin:
    """Redirects to the account's page. allauth would show the same form again."""

    def get_default_success_url(self) -> str:
        return reverse("users:privacy")


class PasswordChangeView(AccountPageRedirectMixin, allauth.PasswordChangeView):  # type: ignore[misc]
    pass


class PasswordSetView(AccountPageRedirectMixin, allauth.PasswordSetView):  # type: ignore[misc]
    pass


class PasswordResetView(allauth.PasswordResetView):  # type: ignore[misc]
    form_class = forms.ResetPasswordForm

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if not mail.is_mail_enabled():
            return render(request, "users/no_mail.html")
        return super().dispatch(request, *args, **kwargs)


class PasswordResetFromKeyView(allauth.PasswordResetFromKeyView):  # type: ignore[misc]
    def form_valid(self, form: Any) -> Any:
        if not recovery.reset_password(self.request, form.user, form.cleaned_data["password1"]):
            return self.render_to_response(self.get_context_data(token_fail=True))
        message = _("Your password is changed, and every device is signed out. Please sign in.")
        messages.success(self.request, message)
        return redirect(settings.LOGIN_URL)


@never_cache
@login_required
@rate_limit(action="manage_email")  # type: ignore[untyped-decorator]
def edit_email(request: HttpRequest) -> HttpResponse:
    """Show the account's address on GET, and change or remove it on POST."""
    user = request.user
    assert isinstance(user, User)
    status, is_removal = recovery.get_email_status(user), "remove" in request.POST
    # An address that was stored while the site had mail must remain removable.
    if not mail.is_mail_enabled() and (
        not any(status.values()) or (request.method == "POST" and not is_removal)
    ):
        return render(request, "users/no_mail.html")
    form = forms.EmailForm(
        request.POST if request.method == "POST" else None,
        user=user,
        is_removal=is_removal,
        initial={"email": status["pending_email"] or status["email"] or user.email},
    )
    if not form.is_valid():
        return render(request, "users/email.html", {"form": form, **status})
    if is_removal:
        recovery.remove_email(user)
        messages.success(request, _("Your email address is removed."))
    else:
        _request_email_change(request, user, form.cleaned_data["email"])
    return redirect("users:privacy")


def _request_email_change(request: HttpRequest, user: User, email: str) -> None:
    if not recovery.request_email_change(request, user, email):
        message = _("A link has just been sent to %s. You can ask for another in three minutes.")
    elif recovery.get_email_status(user)["pending_email"]:
        message = _("We are sending a link to %s. Open it to confirm the address.")
    else:
        message = _("%s is already confirmed.")
    messages.info(request, message % email)


@never_cache
def confirm_email(request: HttpRequest, key: str) -> HttpResponse:
    """Ask on GET and verify on POST, because mail scanners open links."""
    address = recovery.find_pending_address(key)
    if address and request.method == "POST" and recovery.verify_address(address):
        messages.success(request, _("Your email address is confirmed."))
        return redirect("users:privacy")
    context = {"address": address, "is_taken": request.method == "POST"}
    return render(request, "users/confirm_email.html", context)
