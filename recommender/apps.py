"""The plugin's app configuration."""

import sys
from importlib import import_module

from django.apps import AppConfig
from django.contrib.auth.signals import user_logged_in, user_logged_out
from django.core.checks import register
from django.core.signals import request_started
from django.db import connection


class RecommenderConfig(AppConfig):
    """Registers the system checks and signal receivers."""

    name = "recommender"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from recommender import checks, conf
        from recommender.background import scheduler
        from recommender.catalogues.registry import CATALOGUES, activate_catalogue
        from recommender.signals import history_changed
        from recommender.web import consent

        register(checks.check_configuration)
        register(checks.check_orphaned_history)
        _set_sqlite_defaults()
        for catalogue in CATALOGUES.values():
            activate_catalogue(catalogue)
        user_logged_in.connect(consent.merge_on_login)
        user_logged_out.connect(consent.clear_browser_state)
        history_changed.connect(scheduler.schedule_update)
        # Threads start with the first request: they do not survive a fork, and commands need none.
        request_started.connect(scheduler.start_background_threads)
        # A worker must register the tasks even if the host's Celery app has no autodiscovery.
        _, errors = conf.parse_settings()
        if "celery" in sys.modules and not errors and conf.get_config().BACKGROUND == "celery":
            import_module("recommender.tasks")


def _set_sqlite_defaults() -> None:
    """Make SQLite transactions wait for the write lock, unless the host has set these options.

    Clicks and background threads are concurrent writers. A deferred transaction that reads and then
    writes fails at once while another writer is active, whatever the timeout. That includes the
    host's transactions, so the mode is set for the whole connection.
    """
    if connection.vendor == "sqlite":
        options = connection.settings_dict["OPTIONS"]
        options.setdefault("transaction_mode", "IMMEDIATE")
        options.setdefault("timeout", 30)
