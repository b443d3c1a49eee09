"""Fault injection inside the processes of a live site, triggered by files in DATA_DIR."""

import os
import time

from django.apps import AppConfig
from django.conf import settings
from django.core.signals import request_started
from numpy.linalg import LinAlgError

from operations import middleware


class FaultInjectionConfig(AppConfig):
    name = "tests.live"

    def ready(self):
        from recommender.background import jobs
        from recommender.engine.taste import sampler
        from recommender.learning import posteriors

        jobs.POLL_INTERVAL_SECONDS = 0.5
        posteriors.update_posterior = _log_updates(posteriors.update_posterior)
        posteriors.store_update = _block_on_request(posteriors.store_update)
        sampler.sample_posterior = _fail_on_request(sampler.sample_posterior)
        request_started.connect(_set_statement_timeout)


def _set_statement_timeout(**_):
    is_short = (settings.DATA_DIR / "short-timeout").exists()
    middleware.STATEMENT_TIMEOUT_SECONDS = 0.3 if is_short else 60


def _fail_on_request(sample):
    """Wrap `sample` so that it raises LinAlgError while the file `fail-sampling` exists."""

    def wrapper(*arguments, **options):
        if (settings.DATA_DIR / "fail-sampling").exists():
            raise LinAlgError
        return sample(*arguments, **options)

    return wrapper


def _log_updates(update_posterior):
    """Wrap `update_posterior` so that it appends the visitor's id to the file `updates`."""

    def wrapper(visitor_id):
        with (settings.DATA_DIR / "updates").open("a") as file:
            print(visitor_id, file=file)
        return update_posterior(visitor_id)

    return wrapper


def _block_on_request(store_update):
    """Wrap `store_update` so that it blocks once, after the write and before the commit."""

    def wrapper(visitor, update):
        is_stored = store_update(visitor, update)
        request_path = settings.DATA_DIR / f"hold-{visitor.pk}"
        if request_path.exists():
            request_path.rename(settings.DATA_DIR / f"held-{visitor.pk}-{os.getpid()}")
            time.sleep(600)
        return is_stored

    return wrapper
