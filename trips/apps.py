"""The app's configuration."""

from django.apps import AppConfig


class TripsConfig(AppConfig):
    """Registers the catalogues of activities and transport, and connects the signal receivers."""

    name = "trips"

    def ready(self) -> None:
        import trips.receivers  # noqa: F401 (connects its receivers)
