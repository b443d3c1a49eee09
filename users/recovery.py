"""An account's email address and the password reset, shared by the pages and the API."""

from functools import partial

from allauth.account.adapter import get_adapter
from allauth.account.forms import UserTokenForm, default_token_generator
from allauth.account.models import EmailAddress, EmailConfirmationHMAC
from allauth.account.utils import user_pk_to_url_str
from allauth.core import ratelimit
from django.conf import settings
from django.core.mail import EmailMessage
from django.db import IntegrityError, transaction
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from users import mail
from users.models import User


def get_email_status(user: User) -> dict[str, str | None]:
    """Return the verified address of `user`, and the one that awaits verification."""
    addresses = dict(EmailAddress.objects.filter(user=user).values_list("verified", "email"))
    return {"email": addresses.get(True), "pending_email": addresses.get(False)}


def request_email_change(request: HttpRequest, user: User, email: str) -> bool:
    """Store `email` as pending and mail its link. Return False if that mail is rate-limited.

    The verified address remains in use until then. Whether another account has `email` is
    checked at verification, so that only the mailbox's owner finds out.
    """
    email = email.lower()
    with transaction.atomic():
        _lock_user(user)
        EmailAddress.objects.filter(user=user, verified=False).exclude(email=email).delete()
        address = EmailAddress.objects.get_or_create(user=user, email=email)[0]
    if address.verified:
        return True
    if not ratelimit.consume(request, action="confirm_email", key=email):
        return False
    message = mail.build_message(
        "users/mail/confirm_email.txt",
        _("Confirm your email address for Innkling"),
        email,
        reverse("account_confirm_email", args=[EmailConfirmationHMAC(address).key]),
        username=user.username,
        days=settings.ACCOUNT_EMAIL_CONFIRMATION_EXPIRE_DAYS,
    )
    mail.send_in_background(lambda: message)
    return True


@transaction.atomic
def remove_email(user: User) -> None:
    """Delete the verified and the pending address of `user`."""
    User.objects.filter(pk=user.pk).update(email="")
    EmailAddress.objects.filter(user=user).delete()


def find_pending_address(key: str) -> EmailAddress | None:
    """Return the address that the verification `key` is valid for."""
    confirmation = EmailConfirmationHMAC.from_key(key)
    return confirmation.email_address if confirmation else None


def verify_address(address: EmailAddress) -> bool:
    """Make `address` its user's only one. Return False if it is unavailable.

    It is unavailable if another account has verified it, or if its user has just removed it.
    """
    addresses = EmailAddress.objects.filter(user=address.user)
    try:
        with transaction.atomic():
            _lock_user(address.user)
            if not addresses.filter(pk=address.pk).exists():
                return False
            addresses.exclude(pk=address.pk).delete()
            addresses.update(verified=True, primary=True)
            User.objects.filter(pk=address.user_id).update(email=address.email)
    except IntegrityError:
        return False
    return True


def request_password_reset(email: str) -> None:
    """Mail a reset link if `email` is the verified address of an active account.

    Even the lookup runs in the background, so the response time is independent of its result.
    """
    mail.send_in_background(partial(_build_reset_message, email.lower()))


def _build_reset_message(email: str) -> EmailMessage | None:
    addresses = EmailAddress.objects.filter(email=email, verified=True, user__is_active=True)
    if not (address := addresses.first()):
        return None
    url_arguments = (
        user_pk_to_url_str(address.user),
        default_token_generator.make_token(address.user),
    )
    return mail.build_message(
        "users/mail/reset_password.txt",
        _("Reset your Innkling password"),
        address.email,
        reverse("account_reset_password_from_key", args=url_arguments),
        username=address.user.username,
        minutes=settings.PASSWORD_RESET_TIMEOUT // 60,
    )


def find_reset_user(key: str) -> User | None:
    """Return the user whose password the reset `key` may change."""
    user_id, _separator, token = key.partition("-")
    form = UserTokenForm({"uidb36": user_id, "key": token})
    return form.reset_user if form.is_valid() else None


@transaction.atomic
def reset_password(request: HttpRequest, user: User, password: str) -> bool:
    """Set the password, unless it has changed since `user` was loaded. Return whether it was set.

    Reset keys, sessions and API tokens all depend on the password hash, so they become invalid.
    """
    unchanged = User.objects.filter(pk=user.pk, password=user.password, is_active=True)
    if not unchanged.select_for_update().first():
        return False
    user.set_password(password)
    user.save(update_fields=["password"])
    # allauth lifts only the lockout of an email address, and this site signs in by username.
    get_adapter()._delete_login_attempts_cached_email(request, username=user.username)
    return True


def _lock_user(user: User) -> None:
    User.objects.select_for_update().filter(pk=user.pk).first()
