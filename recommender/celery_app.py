"""Find the host's Celery app, without importing Celery for a host that has none."""

import sys
from importlib import import_module
from typing import Any


def find_configured_app() -> Any:
    """Return a Celery app that the host has created with a real broker, or None."""
    # Celery has no public list of apps. `current_app` is thread-local, and creates a default app.
    celery_state = sys.modules.get("celery._state")
    for app in list(celery_state._get_active_apps()) if celery_state else ():
        if app.main != "default" and not app.conf.task_always_eager:
            broker_url = app.conf.broker_write_url
            if broker_url and not str(broker_url).startswith("memory:"):
                return app
    return None


def get_celery_app() -> Any:
    """Return the app that sends tasks: the host's current or default app, else a configured one."""
    current_app = import_module("celery").current_app
    return current_app if current_app.main != "default" else find_configured_app() or current_app
