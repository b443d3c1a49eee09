"""Connects the signals that invalidate the cached catalogue."""

from django.apps import AppConfig
from django.db.models.signals import post_delete, post_save, pre_delete, pre_save


class HotelsConfig(AppConfig):
    name = "hotels"

    def ready(self) -> None:
        from hotels import admin_history, landmark_admin  # noqa: F401 (they register pages)
        from hotels.catalogue import HOTELS
        from hotels.changes import send_instance_changes, watch_instance
        from hotels.importing.history.recorder import delete_expired_changes
        from hotels.importing.uploads.jobs import delete_expired_uploads
        from hotels.models import Attribute, Destination, Hotel
        from hotels.signals import hotels_changed
        from hotels.suggestions.invalidation import connect_receivers
        from recommender.host import cleanup_due

        hotels_changed.connect(HOTELS.changed)
        connect_receivers()
        cleanup_due.connect(delete_expired_changes)
        cleanup_due.connect(delete_expired_uploads)
        post_save.connect(HOTELS.changed, sender=Attribute)
        for model in Destination, Hotel:
            for before, after in (pre_save, post_save), (pre_delete, post_delete):
                before.connect(watch_instance, sender=model)
                after.connect(send_instance_changes, sender=model)
