"""The WSGI application."""

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from operations.db.sqlite.base import DatabaseWrapper

application = get_wsgi_application()
DatabaseWrapper.uses_write_queue = True

if settings.CELERY_BROKER_URL:
    import config.celery  # noqa: F401 (configures the tasks' broker)
