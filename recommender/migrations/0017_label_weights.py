from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("recommender", "0016_revenue"),
    ]

    operations = [
        migrations.AddField(
            model_name="posterior",
            name="label_weights",
            field=models.JSONField(default=list, editable=False),
        ),
    ]
