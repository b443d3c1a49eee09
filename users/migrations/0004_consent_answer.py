from django.db import migrations, models


def mark_existing_users(apps, schema_editor) -> None:  # type: ignore[no-untyped-def]
    """Treat each existing account as having answered, since a refusal left no record."""
    users = apps.get_model("users", "User").objects.using(schema_editor.connection.alias)
    users.update(has_answered_consent=True)


class Migration(migrations.Migration):
    dependencies = [("users", "0003_demo_password")]

    operations = [
        migrations.AddField(
            model_name="user",
            name="has_answered_consent",
            field=models.BooleanField(
                db_default=False,
                default=False,
                editable=False,
                help_text="If set, an account without a visitor has refused personalisation.",
            ),
        ),
        migrations.RunPython(mark_existing_users, migrations.RunPython.noop),
    ]
