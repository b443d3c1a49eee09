"""The account views of `users.api`, with their accepted body fields and OpenAPI annotations."""

from drf_spectacular.utils import extend_schema_view

from hotels.api.schema import NO_CONTENT, describe_endpoint
from hotels.api.serializers import AccountSerializer, SignedInSerializer
from users import api

EXAMPLE_CREDENTIALS = {"username": "ada", "password": "a long and unusual phrase"}


@extend_schema_view(get=describe_endpoint("account", "Who is signed in", {200: AccountSerializer}))
class AccountView(api.AccountView):
    """Returns the token's account."""


@extend_schema_view(
    post=describe_endpoint(
        "sign_up",
        "Make an account. An anonymous token's history moves to it",
        {201: SignedInSerializer},
        request=api.SignUpSerializer,
        example=EXAMPLE_CREDENTIALS,
        allow_anonymous=True,
    )
)
class SignUpView(api.SignUpView):
    """Creates an account and issues a token."""

    body_fields = api.SignUpSerializer().fields.keys()


@extend_schema_view(
    post=describe_endpoint(
        "sign_in",
        "Get an account's token. An anonymous token's history is merged",
        {200: SignedInSerializer},
        request=api.CredentialsSerializer,
        example=EXAMPLE_CREDENTIALS,
        allow_anonymous=True,
    )
)
class SignInView(api.SignInView):
    """Issues a token for an existing account."""

    body_fields = api.CredentialsSerializer().fields.keys()


@extend_schema_view(post=describe_endpoint("sign_out", "Revoke this token", NO_CONTENT))
class SignOutView(api.SignOutView):
    """Revokes the request's token."""


@extend_schema_view(
    post=describe_endpoint(
        "change_password",
        "Change the password, which revokes every earlier token",
        {200: SignedInSerializer},
        request=api.NewPasswordSerializer,
    )
)
class PasswordView(api.ChangePasswordView):
    """Changes the password and issues a new token."""

    body_fields = api.NewPasswordSerializer().fields.keys()


@extend_schema_view(
    post=describe_endpoint(
        "delete_account",
        "Delete the account and its history",
        NO_CONTENT,
        request=api.PasswordSerializer,
    )
)
class DeleteView(api.DeleteAccountView):
    """Deletes the account and its history."""

    body_fields = api.PasswordSerializer().fields.keys()


@extend_schema_view(
    get=describe_endpoint(
        "get_email", "The confirmed and the pending address", {200: api.EmailStatusSerializer}
    ),
    post=describe_endpoint(
        "set_email",
        "Mail a confirmation link to a new address, or remove the address with null",
        {200: api.EmailStatusSerializer},
        request=api.EmailChangeSerializer,
    ),
)
class EmailView(api.EmailView):
    """Returns or changes the account's email address."""

    body_fields = api.EmailChangeSerializer().fields.keys()


@extend_schema_view(
    post=describe_endpoint(
        "confirm_email",
        "Confirm an address with the key from its link",
        NO_CONTENT,
        request=api.KeySerializer,
        allow_anonymous=True,
    )
)
class ConfirmEmailView(api.ConfirmEmailView):
    """Verifies an email address."""

    body_fields = api.KeySerializer().fields.keys()


@extend_schema_view(
    post=describe_endpoint(
        "request_password_reset",
        "Mail a reset link, if the address is confirmed for an account",
        NO_CONTENT,
        request=api.EmailSerializer,
        allow_anonymous=True,
    )
)
class RequestPasswordResetView(api.RequestPasswordResetView):
    """Sends a password reset link."""

    body_fields = api.EmailSerializer().fields.keys()


@extend_schema_view(
    post=describe_endpoint(
        "reset_password",
        "Set a new password with the key from a reset link",
        NO_CONTENT,
        request=api.PasswordResetSerializer,
        allow_anonymous=True,
    )
)
class ResetPasswordView(api.ResetPasswordView):
    """Sets the password, which revokes every token."""

    body_fields = api.PasswordResetSerializer().fields.keys()
