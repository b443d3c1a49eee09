from django.db import migrations, models


class Migration(migrations.Migration):
    """Django 6.1 spells this condition differently on SQLite, and would not use the old index."""

    dependencies = [("hotels", "0002_prices_by_night")]

    operations = [
        migrations.RemoveIndex("hotel", "generated_hotels"),
        migrations.AddIndex(
            "hotel",
            models.Index(
                fields=["generated"], condition=models.Q(generated=True), name="generated_hotels"
            ),
        ),
    ]
