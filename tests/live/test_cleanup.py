"""The site's hourly clean-up runs in a real server, embedded and under Celery."""

import pytest

from tests.support.site import Site, wait_until

CREATE_EXPIRED_SESSION = """
from django.utils import timezone
Session.objects.create(pk="expired", expire_date=timezone.now())
Job.objects.update_or_create(name="sweep", defaults={"due_at": timezone.now()})
"""


@pytest.mark.parametrize("uses_celery", [False, pytest.param(True, marks=pytest.mark.celery)])
def test_background_job_deletes_expired_sessions(uses_celery):
    with Site(**{} if uses_celery else {"REDIS_URL": ""}) as site:
        site.run("migrate")
        site.run("shell", "-c", CREATE_EXPIRED_SESSION)
        assert site.execute_sql("SELECT session_key FROM django_session") == [("expired",)]
        if uses_celery:
            site.celery("worker", "--concurrency", 1)
            site.celery("beat")
        else:
            site.serve("serve", "--workers", 1)
        wait_until(lambda: not site.execute_sql("SELECT 1 FROM django_session"))
