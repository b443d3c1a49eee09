from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("users", "0004_consent_answer")]

    operations = [
        migrations.AddField(
            model_name="user",
            name="saved_trips",
            field=models.JSONField(
                blank=True,
                db_default={},
                default=dict,
                editable=False,
                help_text="The dates and party of saved hotels, as a query string for each id.",
            ),
        ),
    ]
