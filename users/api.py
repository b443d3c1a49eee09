"""REST endpoints for accounts. They share allauth's forms and rate limits with the pages."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from allauth.account.adapter import get_adapter
from allauth.account.forms import ChangePasswordForm, LoginForm, ResetPasswordKeyForm, SignupForm
from allauth.core import ratelimit
from django.conf import settings
from django.contrib.auth.models import update_last_login
from django.core.exceptions import NON_FIELD_ERRORS
from django.db import IntegrityError, transaction
from django.forms import Form
from django.http import HttpRequest
from rest_framework import serializers
from rest_framework.exceptions import ErrorDetail, Throttled, ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from recommender import host
from recommender.api.authentication import get_bearer_token
from recommender.api.base import VisitorAPIView
from recommender.host import Refusal, Visitor, merge_unless_declined
from users import accounts, mail, recovery, shortlists
from users.forms import MAX_EMAIL_LENGTH
from users.models import User

# Retry-After values. allauth does not expose the time remaining, so these are its full windows.
RATE_LIMIT_WINDOW_SECONDS = 60
LOCKOUT_SECONDS = 300
CONFIRMATION_COOLDOWN_SECONDS = 180
RESET_WINDOW_SECONDS = 900
INVALID_KEY_ERROR = "key", "invalid_key", "This key is wrong, has expired or has been used."


class PasswordSerializer(serializers.Serializer[Any]):
    password = serializers.CharField(trim_whitespace=False)


class CredentialsSerializer(serializers.Serializer[Any]):
    username = serializers.CharField()
    password = serializers.CharField(trim_whitespace=False)


class SignUpSerializer(CredentialsSerializer):
    email = serializers.EmailField(max_length=MAX_EMAIL_LENGTH, required=False)


class EmailSerializer(serializers.Serializer[Any]):
    email = serializers.EmailField(max_length=MAX_EMAIL_LENGTH)


class EmailChangeSerializer(PasswordSerializer):
    email = serializers.EmailField(max_length=MAX_EMAIL_LENGTH, allow_null=True)


class EmailStatusSerializer(serializers.Serializer[Any]):
    email = serializers.CharField(allow_null=True)
    pending_email = serializers.CharField(allow_null=True)


class KeySerializer(serializers.Serializer[Any]):
    key = serializers.CharField(max_length=200)


class PasswordResetSerializer(KeySerializer):
    new_password = serializers.CharField(trim_whitespace=False)


class NewPasswordSerializer(PasswordSerializer):
    new_password = serializers.CharField(trim_whitespace=False)


class TokenIssuingView(VisitorAPIView):
    """Base class of the views that exchange credentials for an account token."""

    # The merge revokes the anonymous token, which a retried request still sends.
    authentication_classes = []
    get_saved_hotel_ids: Callable[[Visitor], list[int]] = None  # type: ignore[assignment]  # By `as_view`.

    def complete_sign_in(self, user: User, status: int) -> Response:
        """Merge any anonymous visitor into `user`, and respond with a new token."""
        token = get_bearer_token(self.request)
        if token and (visitor := host.find_visitor(token)) and visitor.user_id is None:
            with suppress(Refusal), transaction.atomic():
                # This locks the account, so that two devices merge one after the other.
                shortlists.merge_saved_hotels(user, self.get_saved_hotel_ids(visitor))
                merge_unless_declined(visitor, user)
        update_last_login(User, user)
        return Response({"token": host.issue_token(user), **_serialize_account(user)}, status)


class SignUpView(TokenIssuingView):
    def post(self, request: Request) -> Response:
        _enforce_rate_limit(request._request, "signup")
        payload = SignUpSerializer().run_validation(self.body)
        if "email" in payload:
            _require_mail()
        form = SignupForm(
            {"username": payload["username"], **_build_password_fields(payload["password"])}
        )
        _validate_form(form, password1="password")
        adapter = get_adapter()
        try:
            # The form's own `save` would also start a browser's session.
            with transaction.atomic():
                user = adapter.save_user(request._request, adapter.new_user(request._request), form)
        except IntegrityError:
            raise Refusal("username", "username_taken", "This name has just been taken.") from None
        if "email" in payload:
            recovery.request_email_change(request._request, user, payload["email"])
        return self.complete_sign_in(user, 201)


class SignInView(TokenIssuingView):
    def post(self, request: Request) -> Response:
        _enforce_rate_limit(request._request, "login")
        payload = CredentialsSerializer().run_validation(self.body)
        return self.complete_sign_in(_authenticate_user(request._request, **payload), 200)


class SignOutView(VisitorAPIView):
    def post(self, request: Request) -> Response:
        self.require_account()
        host.revoke_token(get_bearer_token(request))
        return Response(status=204)


class AccountView(VisitorAPIView):
    def get(self, request: Request) -> Response:
        return Response(_serialize_account(self.require_account()))


class ChangePasswordView(VisitorAPIView):
    def post(self, request: Request) -> Response:
        user = self.require_account()
        _enforce_rate_limit(request._request, "change_password")
        payload = NewPasswordSerializer().run_validation(self.body)
        data = {
            "oldpassword": payload["password"],
            **_build_password_fields(payload["new_password"]),
        }
        form = ChangePasswordForm(user, data)
        _validate_form(form, oldpassword="password", password1="new_password")
        form.save()
        return Response({"token": host.issue_token(user), **_serialize_account(user)})


class DeleteAccountView(VisitorAPIView):
    def post(self, request: Request) -> Response:
        user = self.require_account()
        _enforce_rate_limit(request._request, "reauthenticate")
        _authenticate_user(
            request._request,
            user.username,
            PasswordSerializer().run_validation(self.body)["password"],
        )
        if user.is_staff:
            raise Refusal(None, "staff_account", "Only an administrator deletes staff.", 403)
        accounts.delete_account(user)
        return Response(status=204)


class EmailView(VisitorAPIView):
    def get(self, request: Request) -> Response:
        return Response(recovery.get_email_status(self.require_account()))

    def post(self, request: Request) -> Response:
        user = self.require_account()
        _enforce_rate_limit(request._request, "manage_email")
        payload = EmailChangeSerializer().run_validation(self.body)
        _authenticate_user(request._request, user.username, payload["password"])
        if payload["email"] is None:
            recovery.remove_email(user)
        else:
            _require_mail()
            if not recovery.request_email_change(request._request, user, payload["email"]):
                raise Throttled(CONFIRMATION_COOLDOWN_SECONDS)
        return Response(recovery.get_email_status(user))


class ConfirmEmailView(VisitorAPIView):
    authentication_classes = []

    def post(self, request: Request) -> Response:
        address = recovery.find_pending_address(KeySerializer().run_validation(self.body)["key"])
        if address is None:
            raise Refusal(*INVALID_KEY_ERROR)
        if not recovery.verify_address(address):
            raise Refusal("key", "email_taken", "Another account has this address.")
        return Response(status=204)


class RequestPasswordResetView(VisitorAPIView):
    authentication_classes = []

    def post(self, request: Request) -> Response:
        email = EmailSerializer().run_validation(self.body)["email"].lower()
        _require_mail()
        if not ratelimit.consume(request._request, action="reset_password", key=email):
            raise Throttled(RESET_WINDOW_SECONDS)
        recovery.request_password_reset(email)
        return Response(status=204)


class ResetPasswordView(VisitorAPIView):
    authentication_classes = []

    def post(self, request: Request) -> Response:
        _enforce_rate_limit(request._request, "reset_password_from_key")
        payload = PasswordResetSerializer().run_validation(self.body)
        if (user := recovery.find_reset_user(payload["key"])) is None:
            raise Refusal(*INVALID_KEY_ERROR)
        form = ResetPasswordKeyForm(_build_password_fields(payload["new_password"]), user=user)
        _validate_form(form, password1="new_password")
        if not recovery.reset_password(request._request, user, payload["new_password"]):
            raise Refusal(*INVALID_KEY_ERROR)
        return Response(status=204)


def _require_mail() -> None:
    if not mail.is_mail_enabled():
        contact = settings.OPERATOR_CONTACT or "its operator"
        raise Refusal(None, "mail_unavailable", f"This site sends no mail. Contact {contact}.", 403)


def _serialize_account(user: User) -> dict[str, Any]:
    return {"username": user.username, "personalised": bool(host.visitor_of_account(user.pk))}


def _build_password_fields(password: str) -> dict[str, str]:
    return {"password1": password, "password2": password}


def _enforce_rate_limit(request: HttpRequest, action: str) -> None:
    """Count one attempt at `action`, or raise `Throttled`. The pages use the same counter."""
    if not ratelimit.consume(request, action=action):
        raise Throttled(RATE_LIMIT_WINDOW_SECONDS)


def _authenticate_user(request: HttpRequest, username: str, password: str) -> User:
    """Return the active user with these credentials, or raise an API error."""
    form = LoginForm({"login": username, "password": password}, request=request)
    if form.has_error(NON_FIELD_ERRORS, "too_many_login_attempts"):
        raise Throttled(LOCKOUT_SECONDS)
    _validate_form(form, login="username", **{NON_FIELD_ERRORS: "password"})
    user: User = form.user
    if not user.is_active:
        raise Refusal("username", "inactive", "This account is inactive.", 403)
    return user


def _validate_form(form: Form, **api_field_names: str) -> None:
    """Raise the form's errors as a `ValidationError`, under the API's field names."""
    if errors := form.errors.get_json_data():
        raise ValidationError(
            {
                api_field_names.get(name, name): [
                    ErrorDetail(error["message"], error["code"] or "invalid")
                    for error in field_errors
                ]
                for name, field_errors in errors.items()
            }
        )
