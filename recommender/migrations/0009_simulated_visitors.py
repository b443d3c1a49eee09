from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("recommender", "0008_faster_compression"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="visitor",
            index=models.Index(
                condition=models.Q(("simulated", True)), fields=["id"], name="simulated_visitors"
            ),
        ),
    ]
