from django.db import migrations, models


def mark_possible_demo_superuser(apps, schema_editor) -> None:  # type: ignore[no-untyped-def]
    """Set `has_demo_password` to unknown on the account that an earlier demo may have created."""
    users = apps.get_model("users", "User").objects.using(schema_editor.connection.alias)
    first_user = users.order_by("pk").values("pk")[:1]
    candidates = users.filter(pk__in=first_user, username="admin", email="", is_superuser=True)
    candidates.update(has_demo_password=None)


class Migration(migrations.Migration):
    dependencies = [
        ("users", "0002_sign_in_limits"),
    ]

    operations = [
        migrations.AddField(
            model_name="user",
            name="has_demo_password",
            field=models.BooleanField(
                default=False,
                editable=False,
                help_text="Whether the password is the one that the demo printed. Null if unknown.",
                null=True,
            ),
        ),
        migrations.RunPython(mark_possible_demo_superuser, migrations.RunPython.noop),
    ]
