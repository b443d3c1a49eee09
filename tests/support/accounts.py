"""API clients with an account."""

from django.contrib.auth.models import Permission

from tests.support.factories import PASSWORD, ApiClient
from users.models import User


def create_staff_client(*permissions, is_staff=True):
    """Return a signed-in staff client with `permissions`, or a superuser's if there are none."""
    name = f"operator{User.objects.count()}"
    user = User.objects.create_user(
        name, password=PASSWORD, is_staff=is_staff, is_superuser=not permissions
    )
    user.user_permissions.set(Permission.objects.filter(codename__in=permissions))
    return ApiClient().authenticate("sign-in", name)
