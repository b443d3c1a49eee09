"""The app's configuration."""

from django.apps import AppConfig


class UsersConfig(AppConfig):
    """Accounts, consent pages and shortlists."""

    name = "users"

    def ready(self) -> None:
        import users.signals  # noqa: F401 (connects its receivers)
