"""The admin for users."""

from typing import Any

import allauth.account.admin  # noqa: F401 (registers EmailAddress, which is unregistered below)
from allauth.account.models import EmailAddress
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.db.models import QuerySet
from django.http import HttpRequest

from users.accounts import delete_account
from users.models import User


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin):  # type: ignore[type-arg]
    """Deletes accounts in the same way as the pages and the API."""

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        """Save the user. If `email` was edited, stop sending reset links to the old address."""
        super().save_model(request, obj, form, change)
        if "email" in form.changed_data:
            EmailAddress.objects.filter(user=obj).delete()

    def delete_model(self, request: HttpRequest, obj: User) -> None:
        delete_account(obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[User]) -> None:
        for user in queryset:
            delete_account(user)


# Only the mailbox's owner may verify an address.
admin.site.unregister(EmailAddress)
