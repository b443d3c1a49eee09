import pytest

from recommender.models import RateLimitCounter
from recommender.visitors import rate_limits


@pytest.mark.parametrize(
    ("proxy_count", "forwarded_for", "expected_ip"),
    [
        (0, "203.0.113.1", "127.0.0.1"),
        (1, "", "127.0.0.1"),
        (1, "10.0.0.1, 203.0.113.1", "203.0.113.1"),
        (2, "10.0.0.1, 203.0.113.1, 10.0.0.2", "203.0.113.1"),
        (1, "203.0.113.1:50123", "203.0.113.1"),
        (1, "::ffff:203.0.113.1", "203.0.113.1"),
        (1, "2001:db8::1234", "2001:db8::/64"),
        (1, "[2001:db8::1234]:50123", "2001:db8::/64"),
    ],
)
def test_client_ip_trusts_only_the_configured_proxies(
    rf, settings, proxy_count, forwarded_for, expected_ip
):
    settings.REST_FRAMEWORK = {"NUM_PROXIES": proxy_count}
    assert (
        rate_limits.get_client_ip(rf.get("/", headers={"X-Forwarded-For": forwarded_for}))
        == expected_ip
    )


def test_quota_resets_each_minute_and_client_ip_is_not_stored(db, rf, monkeypatch):
    for minute in 1, 2:
        monkeypatch.setattr(rate_limits, "get_current_minute", lambda minute=minute: minute)
        results = [rate_limits.consume_visitor_quota(rf.get("/"), per_minute=2) for _ in range(4)]
        assert results == [True, True, False, False]
    assert "127.0.0.1" not in RateLimitCounter.objects.get().client_digest
