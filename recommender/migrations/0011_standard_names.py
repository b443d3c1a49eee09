from django.db import migrations, models

RENAMED_MODELS = {
    "Claim": "UpdateLease",
    "Companions": "CoViewedItems",
    "CountedSlate": "SlateRollup",
    "CountedVisitor": "VisitorCheckpoint",
    "Cutoff": "Tombstone",
    "Hold": "PopulationPin",
    "Ordering": "CachedRanking",
    "Tally": "RateLimitCounter",
    "TotalsState": "RollupState",
}
RENAMED_FIELDS = {
    "accounttoken": {"password_stamp": "password_fingerprint"},
    "cataloguestate": {"edition": "items_version", "generation": "state_version"},
    "event": {"passed_over": "skipped_slate", "trip_ended_at": "session_ended_at"},
    "experiment": {"decided_by": "primary_metric"},
    "population": {"fitted": "parameters", "visitors": "visitor_count"},
    "populationpin": {"since": "pinned_at"},
    "posterior": {
        "choices": "choice_count",
        "effort": "sampling_mode",
        "generation": "state_version",
        "opinions": "ratings",
        "shortlist_for": "shortlist_key",
    },
    "ratelimitcounter": {"address": "client_digest", "calls": "request_count"},
    "rollupstate": {"edition": "items_version"},
    "slate": {"elsewhere": "out_of_scope_keys"},
    "updatelease": {"until": "expires_at"},
    "visitor": {"settled_revision": "processed_revision"},
}


class Migration(migrations.Migration):
    dependencies = [("recommender", "0010_erasure")]

    operations = [
        migrations.RemoveIndex("visitor", "unsettled_visitors"),
        # Django 6.1 spells this condition differently on SQLite, and would not use the old index.
        migrations.RemoveIndex("visitor", "simulated_visitors"),
        *(migrations.RenameModel(old, new) for old, new in RENAMED_MODELS.items()),
        *(
            migrations.RenameField(model, old, new)
            for model, fields in RENAMED_FIELDS.items()
            for old, new in fields.items()
        ),
        migrations.AddIndex(
            "visitor",
            models.Index(
                fields=["id"],
                condition=models.Q(processed_revision__lt=models.F("revision")),
                name="stale_visitors",
            ),
        ),
        migrations.AddIndex(
            "visitor",
            models.Index(
                fields=["id"], condition=models.Q(simulated=True), name="simulated_visitors"
            ),
        ),
    ]
