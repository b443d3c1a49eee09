"""The Prometheus endpoint, `/metrics`. It exists only if `INNKLING_METRICS_TOKEN` is set."""

import os
import time
from collections.abc import Iterator
from functools import cache
from typing import Any

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Counter,
    Histogram,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from operations.log_redaction import get_route
from operations.middleware import View
from recommender.host import get_pipeline_health

KNOWN_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
REGISTRY = CollectorRegistry()
REQUEST_COUNT = Counter(
    "innkling_requests", "Requests answered.", ["route", "method", "status"], registry=REGISTRY
)
REQUEST_DURATION = Histogram(
    "innkling_request_seconds",
    "Time from the first middleware to the response.",
    ["route"],
    buckets=[0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10],
    registry=REGISTRY,
)


def build_metrics_middleware(get_response: View) -> View:
    """Return middleware that counts and times requests, and serves `/metrics`."""
    if not settings.METRICS_TOKEN:
        raise MiddlewareNotUsed

    def measure_request(request: HttpRequest) -> HttpResponse:
        # This precedes the host and HTTPS checks, as a scraper addresses each server by IP.
        if request.path_info == "/metrics":
            return _serve_metrics(request)
        start_time = time.perf_counter()
        response = get_response(request)
        method = request.method if request.method in KNOWN_METHODS else "other"
        counter, histogram = _get_series(get_route(request), method, response.status_code)
        counter.inc()
        histogram.observe(time.perf_counter() - start_time)
        return response

    return measure_request


@cache
def _get_series(route: str, method: str, status: int) -> tuple[Counter, Histogram]:
    """Return the series for these labels. No label is client-supplied, so the cache is bounded."""
    return REQUEST_COUNT.labels(route, method, status), REQUEST_DURATION.labels(route)


def _serve_metrics(request: HttpRequest) -> HttpResponse:
    authorization = request.headers.get("Authorization", "")
    if not constant_time_compare(authorization, f"Bearer {settings.METRICS_TOKEN}"):
        return HttpResponse(status=401, headers={"WWW-Authenticate": "Bearer"})
    # Each Gunicorn worker writes its samples to a file, and any worker can aggregate the files.
    collector: Any = REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        collector = MultiProcessCollector(None)  # type: ignore[no-untyped-call]
    text = generate_latest(collector) + generate_latest(PipelineCollector())
    return HttpResponse(text, CONTENT_TYPE_PLAIN_0_0_4, headers={"Cache-Control": "no-store"})


class PipelineCollector:
    """Reads its gauges from the database on each scrape, so they describe the whole site."""

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            health = get_pipeline_health()
        except DatabaseError, InterfaceError:
            health = None
        yield _build_gauge("database_up", "Whether the database answered.", int(health is not None))
        if health is None:
            return
        yield _build_gauge(
            "pipeline_lag_seconds", "The longest wait for an update.", health.lag_seconds
        )
        yield _build_gauge("updates_waiting", "Visitors whose update is due.", health.pending_count)
        yield _build_gauge(
            "updates_failing", "Visitors whose due update has failed.", health.failing_count
        )
        yield _build_gauge(
            "recent_slates", "Slates recorded in the last 5 minutes.", health.recent_slate_count
        )
        yield _build_labelled_gauge(
            "recent_fallbacks", "Recent slates that fell back.", "cause", health.fallback_counts
        )
        yield _build_labelled_gauge(
            "failures_today", "Errors handled since 0:00 UTC.", "stage", health.failure_counts
        )
        yield _build_labelled_gauge(
            "job_success_timestamp_seconds",
            "Each job's last success.",
            "name",
            health.job_success_times,
        )


def _build_gauge(name: str, description: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"innkling_{name}", description, value)


def _build_labelled_gauge(
    name: str, description: str, label: str, values: dict[str, Any]
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"innkling_{name}", description, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
