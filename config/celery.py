"""The Celery application, for `celery -A config`."""

from celery import Celery

app = Celery("innkling")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks(["recommender", "hotels"])
# Tasks are queued from a background thread, and the current app is thread-local.
app.set_default()
