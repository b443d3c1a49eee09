"""The Celery application, for `celery -A innkling`."""

from config.celery import app

__all__ = ["app"]
