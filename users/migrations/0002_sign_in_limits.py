from django.core.management import call_command
from django.db import migrations


def create_table(apps, schema_editor) -> None:  # type: ignore[no-untyped-def]
    """Create the table of Django's database cache, which has no model."""
    alias = schema_editor.connection.alias
    call_command("createcachetable", "sign_in_limits", database=alias, verbosity=0)


class Migration(migrations.Migration):
    dependencies = [("users", "0001_initial")]

    operations = [migrations.RunPython(create_table, migrations.RunPython.noop)]
