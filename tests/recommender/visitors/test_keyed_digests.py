from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command
from django.db import connection

from hotels.catalogue import HOTELS
from hotels.models import Hotel
from recommender.background import jobs
from recommender.digests import compute_digest
from recommender.host import Refusal, import_ratings
from recommender.models import DigestKey, ImportedRating
from recommender.visitors.keyed_digests import get_digest_key

pytestmark = pytest.mark.django_db
EMAIL = "ann@example.com"


def import_rating(rating, **options):
    import_ratings(HOTELS, {(EMAIL, "1"): rating}, **options)
    return ImportedRating.objects.get()


def test_rater_digest_depends_on_a_key_that_is_not_stored_in_plaintext():
    first_digest = import_rating(8).rater
    assert first_digest != compute_digest("hotels", EMAIL)
    assert get_digest_key("raters:hotels").hex() not in str(DigestKey.objects.values())
    assert import_rating(8, replace=True).rater != first_digest


def test_migrated_digest_matches_a_repeated_import():
    unkeyed_digest = "a7359f5224f2db16"
    ImportedRating.objects.create(catalogue="hotels", rater=unkeyed_digest, item="1", rating=2)
    migration = import_module("recommender.migrations.0010_erasure")
    migration.add_key_to_rater_digests(apps, SimpleNamespace(connection=connection))
    assert ImportedRating.objects.get().rater != unkeyed_digest
    assert import_rating(9).rating == 9


def test_digests_survive_secret_key_rotation(settings):
    rater = import_rating(8).rater
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "new key", [settings.SECRET_KEY]
    jobs.run_job("sweep")
    settings.SECRET_KEY_FALLBACKS = []
    assert import_rating(9).rater == rater


def test_import_without_the_previous_secret_key_fails_unless_it_replaces(settings):
    import_rating(8)
    settings.SECRET_KEY = "new key"
    jobs.run_job("sweep")
    with pytest.raises(Refusal, match="SECRET_KEY_FALLBACKS"):
        import_rating(9)
    assert ImportedRating.objects.get().rating == 8
    assert import_rating(9, replace=True).rating == 9


def test_import_command_reports_a_changed_secret_key(paris, settings, tmp_path):
    import_rating(8)
    settings.SECRET_KEY = "new key"
    path = tmp_path / "ratings.csv"
    path.write_text(f"user,hotel,rating\nann,{Hotel.objects.first().external_id},8\n")
    with pytest.raises(CommandError, match=r"Nothing was written.*SECRET_KEY_FALLBACKS"):
        call_command("import_ratings", str(path), "--rating-scale", "10")
