import hashlib
import hmac
import secrets

from django.db import migrations, models
from django.utils.crypto import salted_hmac


def add_key_to_rater_digests(apps, schema_editor) -> None:  # type: ignore[no-untyped-def]
    """Replace each unkeyed rater digest with its HMAC, in the formats of `keyed_digests`."""
    connection = schema_editor.connection
    ratings = apps.get_model("recommender", "ImportedRating").objects.using(connection.alias)
    digest_keys = apps.get_model("recommender", "DigestKey").objects.using(connection.alias)
    for catalogue in list(ratings.values_list("catalogue", flat=True).distinct()):
        key = secrets.token_bytes(32)
        fingerprint = hashlib.sha256(key).hexdigest()
        keystream = salted_hmac("recommender.digest_key", fingerprint, algorithm="sha256").digest()
        digest_keys.create(
            purpose=f"raters:{catalogue}",
            fingerprint=fingerprint,
            encrypted_key=bytes(a ^ b for a, b in zip(key, keystream, strict=True)).hex(),
        )
        raters = ratings.filter(catalogue=catalogue).values_list("rater", flat=True).distinct()
        with connection.cursor() as cursor:
            cursor.executemany(
                "UPDATE recommender_importedrating SET rater = %s"
                " WHERE catalogue = %s AND rater = %s",
                [
                    (hmac.digest(key, rater.encode(), "sha256").hex()[:16], catalogue, rater)
                    for rater in raters
                ],
            )


class Migration(migrations.Migration):
    dependencies = [
        ("recommender", "0009_simulated_visitors"),
    ]

    operations = [
        migrations.CreateModel(
            name="DigestKey",
            fields=[
                ("purpose", models.CharField(max_length=200, primary_key=True, serialize=False)),
                (
                    "fingerprint",
                    models.CharField(help_text="SHA-256 of the plaintext key.", max_length=64),
                ),
                ("encrypted_key", models.CharField(max_length=64)),
            ],
            options={
                "default_permissions": [],
            },
        ),
        migrations.AddField(
            model_name="population",
            name="expires_at",
            field=models.DateTimeField(
                editable=False,
                help_text="Set once a visitor is erased after the fit began.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="population",
            name="max_visitor_id",
            field=models.BigIntegerField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="population",
            name="visitor_id_sum",
            field=models.BigIntegerField(editable=False, null=True),
        ),
        migrations.RunPython(add_key_to_rater_digests, migrations.RunPython.noop),
    ]
